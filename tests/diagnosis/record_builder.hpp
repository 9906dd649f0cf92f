#pragma once

#include <cstdint>
#include <string_view>

#include "record/run_record.hpp"

namespace fabric_probe {

/// The record of a finished run with no flows, for a test to spoil. Hosts n0... are healthy bare metal. On rail r each
/// has a 400G adapter mlx5_r and a GPU under one PCIe switch. Snapshots show clean counters and every hop under load.
class RecordBuilder {
 public:
  RecordBuilder(int nodes, int rails);

  static PciAddress adapter_pci(int rail);
  static PciAddress gpu_pci(int rail);
  /// The PCIe switch's upstream port: the lower end of the hop that adapter and GPU share.
  static PciAddress uplink_pci(int rail);

  /// Cables rail r to leaves leafr-0...
  void map_leaves(int nodes_per_leaf);

  LinkIndex link(int node, int rail) const;
  NodeInventory& node(int index) { return record.nodes.at(index); }
  PortInventory& port(int node_index, int rail);
  GpuInventory& gpu(int node_index, int rail) { return node(node_index).gpus.at(rail); }
  PortSnapshot& port_snapshot(int node, int rail, Moment moment);
  HopSample& hop_sample(int node, const PciAddress& lower, Moment moment);
  CounterValue& counter(int node, int rail, Moment moment, std::string_view name);

  /// Each of these holds for the whole run.
  void set_state(int node, int rail, PortState state);
  void set_rate(int node, int rail, double gbps);
  /// Its GPU falls to another adapter, across the sockets.
  void remove_adapter(int node, int rail);
  /// Leaves only the host name, as for a node lost before discovery.
  void clear_node(int node);

  /// The run's ports as a baseline, with every figure at 97% of the port's rate.
  Baseline approve() const;

  RunRecord record;

 private:
  NodeSnapshot& snapshot(int node, Moment moment);
};

}  // namespace fabric_probe
