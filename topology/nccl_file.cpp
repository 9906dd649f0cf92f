#include <fmt/format.h>

#include <set>

#include "record/ceiling.hpp"
#include "support/text.hpp"
#include "topology/xml_file.hpp"

namespace fabric_probe {
namespace {

std::optional<std::uint64_t> xml_number(const pugi::xml_node& node, const char* name, int base) {
  return parse_unsigned(node.attribute(name).value(), base);
}

PciIdentity nccl_identity(const pugi::xml_node& pci) {
  const auto field = [&](const char* name, int shift = 0) {
    return static_cast<std::uint16_t>(xml_number(pci, name, 16).value_or(0) >> shift);
  };
  PciIdentity identity{field("class", 8), field("vendor"), field("device"), field("subsystem_device")};
  if (const pugi::xml_node gpu = pci.child("gpu")) {
    identity.class_code = pci_class::controller_3d;
    identity.vendor = gpu.attribute("gcn") || identity.vendor == pci_vendor::amd ? pci_vendor::amd : pci_vendor::nvidia;
  }
  return identity;
}

std::optional<Gbps> nccl_pcie_rate(const pugi::xml_node& pci) {
  const auto speed = parse_number(split(pci.attribute("link_speed").value(), ' ').front());
  const auto lanes = xml_number(pci, "link_width", 10);
  if (!speed || *speed <= 0 || !lanes || *lanes == 0 || *lanes > 32) {
    return std::nullopt;
  }
  return pcie_line_rate({*speed, static_cast<int>(*lanes)});
}

/// NCCL's socket transport lists ordinary interfaces too, always with these values.
bool is_socket_net(const pugi::xml_node& net) {
  return xml_number(net, "port", 10) == 0U && xml_number(net, "maxconn", 10) == 65536U &&
         net.attribute("gdr").as_int() == 0;
}

/// One adapter for each <net> under `holder`. Files written by hand name none, and get one nameless adapter.
void add_nccl_adapters(const pugi::xml_node& holder, const Adapter& card, Machine& machine) {
  const std::size_t before = machine.adapters.size();
  for (const pugi::xml_node nic : holder.children("nic")) {
    for (const pugi::xml_node net : nic.children("net")) {
      PortInventory& port = machine.adapters.emplace_back(card).port;
      port.device = net.attribute("name").value();
      port.number = std::max(net.attribute("port").as_int(), 1);
      port.guid = xml_number(net, "guid", 16).value_or(0);
      if (is_socket_net(net)) {
        port.use = PortUse::storage_or_management;
        port.use_reason = "a TCP interface, not an RDMA port";
        port.supports_rc = false;
        port.guid = 0;
      }
      if (port.family == DriverFamily::other) {
        port.family = driver_family_of(port.device);
      }
      if (const auto megabits = xml_number(net, "speed", 10); megabits && *megabits > 0) {
        port.rate = Gbps{static_cast<double>(*megabits) / 1000};
      }
    }
  }
  const bool network_class = card.identity.class_code >> 8 == pci_class::ethernet >> 8 ||
                             card.identity.class_code == pci_class::old_infiniband;
  if (machine.adapters.size() == before && card.port.pci && (network_class || holder.child("nic"))) {
    machine.adapters.push_back(card);
  }
}

void add_nccl_devices(const XmlFile& file, const pugi::xml_node& parent, const PciPlace& place, Machine& machine) {
  for (const pugi::xml_node pci : parent.children("pci")) {
    const auto address = parse_pci_address(pci.attribute("busid").value());
    if (!address) {
      throw file.error_at(pci, fmt::format("busid \"{}\" is not a PCI address such as 0000:44:00.0",
                                           printable(pci.attribute("busid").value())));
    }
    const PciIdentity identity = nccl_identity(pci);
    machine.functions.push_back({.address = *address, .identity = identity, .place = place});

    Adapter card{.identity = identity, .place = place, .pcie_rate = nccl_pcie_rate(pci)};
    card.port.pci = address;
    card.port.link_layer = link_layer_of(identity);
    card.port.family = is_efa(identity) ? DriverFamily::efa : DriverFamily::other;
    card.port.supports_rc = !is_efa(identity);
    card.port.model = card.port.link_layer == LinkLayer::unknown && !is_efa(identity) ? "" : to_text(identity);
    add_nccl_adapters(pci, card, machine);

    PciPlace below = place;
    below.bridges.push_back(*address);
    add_nccl_devices(file, pci, below, machine);
  }
}

}  // namespace

Machine read_nccl_machine(const XmlFile& file) {
  Machine machine{.layout_file = file.name()};
  if (!file.root().child("cpu")) {
    throw file.error_at(file.root(), "<system> holds no <cpu>, so this is no NCCL topology file");
  }
  // A dump from a multi-node NVLink domain holds every node of it.
  const char* const first_host = file.root().child("cpu").attribute("host_hash").value();
  std::set<std::string_view> hosts;
  for (const pugi::xml_node cpu : file.root().children("cpu")) {
    const std::string_view host = cpu.attribute("host_hash").as_string(first_host);
    hosts.insert(host);
    if (host != first_host) {
      continue;
    }
    // The format has no host bridges: whatever hangs from one <cpu> counts as being under one.
    PciPlace place{.host_bridge = "cpu", .whole_switches = true};
    if (const int numa_node = cpu.attribute("numaid").as_int(-1); numa_node >= 0) {
      place.numa_node = numa_node;
    }
    add_nccl_adapters(cpu, Adapter{.place = place}, machine);
    add_nccl_devices(file, cpu, place, machine);
  }
  if (machine.adapters.empty() && find_gpus(machine.functions).empty()) {
    machine.node.warnings.emplace_back(
        "no <pci> element says what its device is; NCCL_TOPO_DUMP_FILE gives a whole file");
  }
  if (hosts.size() > 1) {
    machine.node.warnings.push_back(fmt::format("the file describes {} hosts; this is the first", hosts.size()));
  }
  return machine;
}

}  // namespace fabric_probe
