#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "probes/sim/simulation.hpp"

namespace fabric_probe::sim {

struct RigFlow {
  NodeIndex from = 0;
  NodeIndex to = 1;
  PortIndex from_port = 0;
  PortIndex to_port = 0;
  bool gpu = false;
  std::optional<std::uint32_t> message_bytes;
  std::uint32_t label = 0;
  Seconds duration{0.5};
  bool one_route = false;
};

/// Drives a simulation's four steps by hand, with no schedule or diagnosis.
class TestRig {
 public:
  /// `fields` are the members of the scenario.
  explicit TestRig(const std::string& fields);

  Simulation& simulation() { return simulation_; }
  const NodeInventory& inventory(NodeIndex node) const { return inventories_.at(node); }
  NodeSnapshot snapshot(NodeIndex node);

  /// All at once.
  std::vector<FlowSample> run_together(const std::vector<RigFlow>& flows);
  FlowSample run(const RigFlow& flow) { return run_together({flow}).front(); }
  double gbps(const RigFlow& flow) { return run(flow).measured.throughput.value().rate.value; }

 private:
  Simulation simulation_;
  std::vector<NodeInventory> inventories_;
  std::uint64_t next_flow_id_ = 0;
};

/// 0 where the set does not hold it.
std::uint64_t count_named(const CounterSet& counters, std::string_view name);

}  // namespace fabric_probe::sim
