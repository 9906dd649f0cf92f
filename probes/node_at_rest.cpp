#include "probes/node_at_rest.hpp"

#include <future>
#include <map>

#include "probes/counters/port_counters.hpp"
#include "probes/ethernet/flow_control_reader.hpp"
#include "topology/discover.hpp"

namespace fabric_probe {

NodeSnapshot snapshot_at_rest(const std::string& sysfs_root, const NodeInventory& node) {
  const auto read_port = [&](PortIndex index) {
    const PortInventory& port = node.ports[index];
    const PortCounters counters(sysfs_root, port);
    PortSnapshot reading{.port = index, .state = port.state, .rate = port.rate, .counters = counters.read_all()};
    reading.no_counters_reason = reading.counters.empty() ? counters.unreadable_reason() : "";
    reading.flow_control = read_flow_control(port, sysfs_root, ask_kernel_about_interface);
    return reading;
  };
  std::map<PciAddress, const PcieHop*> hops;
  const auto add_path = [&](const std::vector<PcieHop>& path) {
    for (const PcieHop& hop : path) {
      hops.emplace(hop.lower, &hop);
    }
  };
  std::vector<std::future<PortSnapshot>> readings;  // together, since each counter can be a firmware command
  for (PortIndex index = 0; index < node.ports.size(); ++index) {
    if (node.ports[index].use == PortUse::rail) {
      readings.push_back(std::async(read_port, index));
      add_path(node.ports[index].pcie_path);
    }
  }
  for (const GpuInventory& gpu : node.gpus) {
    add_path(gpu.pcie_path);
  }
  NodeSnapshot snapshot;
  for (const auto& [lower, hop] : hops) {
    snapshot.hops.push_back({.lower = lower, .aer = read_aer_counts(sysfs_root, *hop)});
  }
  for (auto& reading : readings) {
    snapshot.ports.push_back(reading.get());
  }
  return snapshot;
}

}  // namespace fabric_probe
