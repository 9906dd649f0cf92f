#include "topology/shared_limits.hpp"

#include <algorithm>

#include "record/ceiling.hpp"
#include "topology/machine.hpp"

namespace fabric_probe {
namespace {

std::vector<PortIndex> loaded_ports(const NodeInventory& node) {
  std::vector<PortIndex> ports;
  for (std::size_t index = 0; index < node.ports.size(); ++index) {
    if (node.ports[index].use == PortUse::rail && wire_ceiling(node.ports[index])) {
      ports.push_back(static_cast<PortIndex>(index));
    }
  }
  return ports;
}

void add_shared_cables(const NodeInventory& node, const PhysicalPorts& physical_ports,
                       std::vector<SharedLimit>& limits) {
  std::map<std::string, std::vector<PortIndex>> by_cable;
  for (const PortIndex index : loaded_ports(node)) {
    const auto found = physical_ports.find({node.ports[index].device, node.ports[index].number});
    if (found != physical_ports.end() && !found->second.empty()) {
      by_cable[found->second].push_back(index);
    }
  }
  for (const auto& [cable, ports] : by_cable) {
    const PortInventory& first = node.ports[ports.front()];
    if (ports.size() > 1) {
      limits.push_back(
          {.what = "the physical port of " + first.device, .capacity = *wire_ceiling(first), .ports = ports});
    }
  }
}

/// A link that has trained low carries less, and its ports must not be blamed for crowding each other on it.
std::optional<Gbps> hop_capacity(const PcieHop& hop) {
  std::optional<Gbps> capacity;
  for (const auto& link : {hop.current, hop.lower_max, hop.upper_max}) {
    if (link) {
      capacity = std::min(pcie_payload_rate(*link), capacity.value_or(pcie_payload_rate(*link)));
    }
  }
  return capacity;
}

/// Whether the GPUs of these ports sit below the same hop or have a path of their own, so that their traffic never
/// crosses it.
bool gpus_avoid(const NodeInventory& node, const PciAddress& hop, const std::vector<PortIndex>& ports) {
  bool any = false;
  for (const GpuInventory& gpu : node.gpus) {
    for (const PortIndex port : ports) {
      if (!gpu.is_served_by(port)) {
        continue;
      }
      if (!node.ports[port].data_direct_pci &&
          std::ranges::find(gpu.pcie_path, hop, &PcieHop::lower) == gpu.pcie_path.end()) {
        return false;
      }
      any = true;
    }
  }
  return any;
}

Gbps demand_of(const NodeInventory& node, const std::vector<PortIndex>& ports) {
  Gbps demand;
  for (const PortIndex index : ports) {
    demand = demand + wire_ceiling(node.ports[index]).value_or(Gbps{});
  }
  return demand;
}

/// A GPU that drives several planes may have a slower link than their card. At rest it shows less than it can do.
void add_shared_gpus(const NodeInventory& node, std::vector<SharedLimit>& limits) {
  for (const GpuInventory& gpu : node.gpus) {
    if (gpu.other_ports.empty() || gpu.pcie_path.empty()) {
      continue;
    }
    const auto link = capable_link(gpu.pcie_path.front());
    std::vector<PortIndex> ports = gpu.other_ports;
    ports.insert(ports.begin(), *gpu.port);
    if (link && carries_gpu_flows(gpu.pcie_path.front(), gpu, node.ports[*gpu.port]) &&
        demand_of(node, ports) > pcie_payload_rate(*link)) {
      limits.push_back(
          {.what = "the PCIe link of GPU " + to_text(gpu.pci), .capacity = pcie_payload_rate(*link), .ports = ports});
    }
  }
}

void add_shared_hops(const NodeInventory& node, std::vector<SharedLimit>& limits) {
  std::map<PciAddress, SharedLimit> by_hop;
  for (const PortIndex index : loaded_ports(node)) {
    for (const PcieHop& hop : node.ports[index].pcie_path) {
      if (const auto capacity = hop_capacity(hop)) {
        SharedLimit& limit = by_hop[slot_of(hop.lower)];
        limit.capacity = *capacity;
        limit.ports.push_back(index);
      }
    }
  }
  for (auto& [hop, limit] : by_hop) {
    if (limit.ports.size() > 1 && demand_of(node, limit.ports) > limit.capacity) {
      limit.what = "the PCIe link above " + to_text(hop);
      limit.host_memory_only = gpus_avoid(node, hop, limit.ports);
      limits.push_back(std::move(limit));
    }
  }
}

}  // namespace

std::vector<SharedLimit> find_shared_limits(const NodeInventory& node, const PhysicalPorts& physical_ports) {
  std::vector<SharedLimit> limits;
  add_shared_cables(node, physical_ports, limits);
  if (!node.virtual_machine) {
    add_shared_hops(node, limits);
    add_shared_gpus(node, limits);
  }
  return limits;
}

}  // namespace fabric_probe
