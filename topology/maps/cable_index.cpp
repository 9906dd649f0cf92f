#include "topology/maps/cable_index.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

/// An IP address stays whole.
std::string first_label(const std::string& host) {
  const std::string label = host.substr(0, host.find('.'));
  return parse_unsigned(label) ? host : label;
}

bool cable_names_device(const Cable& cable, const PortInventory& port) {
  if (cable.device.empty()) {
    return false;
  }
  const std::string device = to_lower(cable.device);
  const bool same_adapter = device == to_lower(port.device) || (port.pci && parse_pci_address(device) == port.pci);
  return device == to_lower(port.netdev) || (same_adapter && cable.port.value_or(1) == port.number);
}

/// The one cable, or the one switch of several. Names can be ambiguous: many hosts call themselves "localhost".
std::optional<SwitchPort> common_far_end(std::span<const Cable* const> cables) {
  const auto on_first_switch = [&](const Cable* cable) {
    return cable->far_end.switch_name == cables.front()->far_end.switch_name;
  };
  if (cables.empty() || !std::ranges::all_of(cables, on_first_switch)) {
    return std::nullopt;
  }
  return cables.size() == 1 ? cables.front()->far_end : SwitchPort{cables.front()->far_end.switch_name};
}

std::optional<MappedEnd> find_among(std::span<const Cable* const> cables, const PortInventory& port) {
  std::vector<const Cable*> of_port;
  std::vector<const Cable*> of_host;
  for (const Cable* cable : cables) {
    // Where both have a GUID, it alone decides: descriptions go stale, and device names move.
    if (cable->port_guid == 0 || port.guid == 0) {
      if (cable_names_device(*cable, port)) {
        of_port.push_back(cable);
      } else if (cable->device.empty() || port.device.empty()) {
        of_host.push_back(cable);
      }
    }
  }
  const std::vector<const Cable*>& found = of_port.empty() ? of_host : of_port;
  const auto far_end = common_far_end(found);
  if (!far_end) {
    return std::nullopt;
  }
  return MappedEnd{*far_end, of_port.empty(), found.size() == 1 ? found.front()->labels : std::vector<PlanLabel>()};
}

}  // namespace

CableIndex::CableIndex(const FabricMap& map) {
  for (const Cable& cable : map.cables) {
    if (cable.port_guid != 0) {
      by_guid_.emplace(cable.port_guid, &cable);
    }
    if (!cable.host.empty() || (cable.port_guid == 0 && !cable.device.empty())) {
      by_host_[to_lower(cable.host)].push_back(&cable);
    }
  }
  for (const auto& [host, cables] : by_host_) {
    if (const auto [entry, is_new] = full_names_.try_emplace(first_label(host), host); !is_new) {
      entry->second.clear();
    }
  }
}

/// One side may have the domain and the other not. Two different domains are two hosts.
CableIndex::Cables CableIndex::cables_of(std::string_view host) const {
  const std::string name = to_lower(host);
  auto found = by_host_.find(name);
  if (found == by_host_.end()) {
    const auto full = full_names_.find(name);
    found = by_host_.find(full != full_names_.end() && !full->second.empty() ? full->second : first_label(name));
  }
  return found == by_host_.end() ? Cables() : Cables(found->second);
}

std::optional<MappedEnd> CableIndex::find_by_guid(const PortInventory& port) const {
  if (const auto found = by_guid_.find(port.guid); found != by_guid_.end()) {
    return MappedEnd{.far_end = found->second->far_end, .labels = found->second->labels};
  }
  // A generated topology.conf calls a nameless host "H-" and its adapter's GUID. Before mlx5, ports count up from it.
  const auto port_offset = static_cast<std::uint64_t>(port.family == DriverFamily::mlx5 ? 0 : port.number);
  for (const std::uint64_t node_guid : {port.guid, port.guid - port_offset}) {
    if (const auto found = by_host_.find(fmt::format("h-{:016x}", node_guid)); found != by_host_.end()) {
      return MappedEnd{found->second.front()->far_end};
    }
  }
  return std::nullopt;
}

/// Another tool's name for a link: a GUID, "host", "host:device", "host/device" or "host:device:port".
std::optional<MappedEnd> CableIndex::find_endpoint(std::string_view name) const {
  if (const auto guid = parse_map_guid(name)) {
    return find_by_guid({.guid = *guid});
  }
  std::string id(name);
  std::ranges::replace_if(id, [](char letter) { return letter == '/' || letter == ' '; }, ':');
  auto parts = split(id, ':');
  parts.resize(3);
  const PortInventory port{.device = std::string(parts[1]),
                           .number = static_cast<int>(parse_unsigned(parts[2]).value_or(1))};
  return parts[0].empty() ? std::nullopt : find_among(cables_of(parts[0]), port);
}

std::optional<MappedEnd> CableIndex::find(std::string_view host, const PortInventory& port, bool lone_host) const {
  if (by_guid_.empty() && by_host_.empty()) {
    return std::nullopt;
  }
  if (port.device.empty() && port.guid == 0 && !port.pci) {
    return find_endpoint(host);
  }
  auto found = port.guid != 0 ? find_by_guid(port) : std::nullopt;
  if (!found && !host.empty()) {
    found = find_among(cables_of(host), port);
  }
  return !found && lone_host ? find_among(cables_of(""), port) : found;
}

}  // namespace fabric_probe
