#include "triage/cluster_view.hpp"

#include <algorithm>

#include "record/addressing.hpp"
#include "record/run_record.hpp"
#include "triage/line_text.hpp"

namespace fabric_probe::logs {

ClusterView::ClusterView(const LogFacts& facts, const TriageOptions& options) {
  for (const auto& [key, host] : facts.hosts) {
    hosts_[key] = {host.name, host.kernel};
    for (const std::string& port : host.ports) {
      add_port(key, port);
    }
  }
  if (options.run != nullptr) {
    add_run(*options.run, options.map);
  }
  add_map(options.map);
  for (const auto& [address, host] : facts.host_of_address) {
    if (PortRef& owner = owners_[address]; !host.empty() && owner.host != host) {
      owner = {host, ""};  // the job's own word is newer than a saved run's
    }
  }
  for (auto& [key, host] : hosts_) {
    for (const KnownPort& port : host.ports) {
      if (port.switch_port) {
        host.switches.insert(port.switch_port->switch_name);
      }
    }
  }
}

KnownPort& ClusterView::add_port(const std::string& host, const std::string& name) {
  std::vector<KnownPort>& ports = hosts_[host].ports;
  const auto known = std::ranges::find(ports, name, &KnownPort::name);
  return known != ports.end() ? *known : ports.emplace_back(KnownPort{name});
}

void ClusterView::add_run(const RunRecord& run, const FabricMap& map) {
  std::map<std::uint64_t, const Cable*> cable_of_guid;
  for (const Cable& cable : map.cables) {
    cable_of_guid[cable.port_guid] = &cable;
  }
  for (const NodeInventory& node : run.nodes) {
    KnownHost& host = hosts_[host_key(node.host)];
    host.name = node.host;
    host.kernel = host.kernel.empty() ? node.kernel : host.kernel;
  }
  for (LinkIndex link = 0; link < run.links.size(); ++link) {
    const PortInventory& saved = run.port_of(link);
    const PortRef place{host_key(run.node_of(link).host), saved.device + ":" + std::to_string(saved.number)};
    if (saved.device.empty()) {
      continue;
    }
    const auto cable = saved.guid == 0 ? cable_of_guid.end() : cable_of_guid.find(saved.guid);
    add_port(place.host, place.port) = {
        place.port,           saved.pci ? to_text(*saved.pci) : "",
        saved.netdev,         saved.firmware,
        run.links[link].rail, cable != cable_of_guid.end() ? cable->second->far_end : run.links[link].switch_port};
    if (saved.lid != 0) {
      learn_address(lid_key(static_cast<int>(saved.lid)), place);
    }
    for (const GidEntry& entry : saved.gids) {
      learn_address(address_key(to_text(entry.gid)), place);
    }
  }
}

void ClusterView::add_map(const FabricMap& map) {
  for (const Cable& cable : map.cables) {
    if (!is_plain_name(cable.host)) {
      continue;
    }
    const std::string key = host_key(cable.host);
    KnownHost& host = hosts_[key];
    host.name = host.name.empty() ? cable.host : host.name;
    host.switches.insert(cable.far_end.switch_name);
    if (is_plain_name(cable.device)) {
      add_port(key, cable.device + ":" + std::to_string(cable.port.value_or(1))).switch_port = cable.far_end;
    }
  }
}

std::string ClusterView::name_of_host(const std::string& host) const {
  const auto known = hosts_.find(host);
  return known == hosts_.end() || known->second.name.empty() ? host : known->second.name;
}

const KnownPort* ClusterView::port(const PortRef& port) const {
  const auto host = hosts_.find(port.host);
  if (host == hosts_.end()) {
    return nullptr;
  }
  const auto found = std::ranges::find(host->second.ports, port.port, &KnownPort::name);
  return found == host->second.ports.end() ? nullptr : &*found;
}

std::vector<PortRef> ClusterView::ports_of(const std::string& host) const {
  std::vector<PortRef> ports;
  if (const auto known = hosts_.find(host); known != hosts_.end()) {
    for (const KnownPort& port : known->second.ports) {
      ports.push_back({host, port.name});
    }
  }
  return ports;
}

std::string ClusterView::port_of_device(const std::string& host, const std::string& device) const {
  if (device.empty() || has(device, ":")) {
    return device;
  }
  for (const PortRef& known : ports_of(host)) {
    if (until(known.port, ":") == device) {
      return known.port;
    }
  }
  return device + ":1";
}

std::string ClusterView::pci_of_interface(const std::string& host, const std::string& name) const {
  const auto interface = pci_of_interface_.find({host, name});
  return interface == pci_of_interface_.end() ? name : interface->second;
}

std::string ClusterView::port_of_interface(const std::string& host, const std::string& name) const {
  const std::string pci = pci_of_interface(host, name);
  if (const auto known = hosts_.find(host); known != hosts_.end() && !name.empty()) {
    for (const KnownPort& port : known->second.ports) {
      if (port.netdev == name || port.pci == pci || until(port.name, ":") == name) {
        return port.name;
      }
    }
  }
  const auto named = port_of_pci_.find({host, pci});
  return named == port_of_pci_.end() ? "" : named->second;
}

std::optional<PortRef> ClusterView::owner_of(const std::string& address) const {
  if (!address.empty() && !is_address(address) && hosts_.contains(address)) {
    return PortRef{address, ""};
  }
  const auto owner = owners_.find(address);
  return owner == owners_.end() || owner->second.host.empty() ? std::nullopt : std::optional(owner->second);
}

void ClusterView::learn_address(const std::string& address, const PortRef& owner) {
  if (address.empty() || address == "::" || owner.host.empty()) {
    return;
  }
  PortRef& known = owners_.try_emplace(address, owner).first->second;
  if (known.host != owner.host) {
    known = {};
  } else if (known.port.empty()) {
    known.port = owner.port;
  }
}

void ClusterView::learn_interface(const std::string& host, const std::string& name, const std::string& pci) {
  pci_of_interface_[{host, name}] = pci;
  if (name.starts_with("mlx5_") || name.starts_with("roce") || name.starts_with("rdma")) {
    port_of_pci_[{host, pci}] = port_of_device(host, name);
  }
}

bool ClusterView::is_adapter_interface(const std::string& host, const std::string& name) const {
  const auto starts = {"ib", "hsi", "roce", "rdma", "mlx"};
  return std::ranges::any_of(starts, [&](const char* start) { return name.starts_with(start); }) ||
         pci_of_interface_.contains({host, name}) || !port_of_interface(host, name).empty();
}

}  // namespace fabric_probe::logs
