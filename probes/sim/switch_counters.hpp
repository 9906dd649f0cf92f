#pragma once

#include "probes/sim/simulated_node.hpp"
#include "probes/switches/switch_collector.hpp"

namespace fabric_probe::sim {

/// What an InfiniBand fabric's switches would answer. The ports towards hosts have a state and a rate, and no counters.
class SimulatedSwitches final : public SwitchCollector {
 public:
  SimulatedSwitches(const Fabric& fabric, const Traffic& traffic, Clock& clock)
      : fabric_(fabric), traffic_(traffic), clock_(clock) {}

  SwitchSweep sweep(const SweepScope& scope, Seconds limit) override;
  std::vector<ForwardingPath> forwarding_paths(std::span<const AdapterPair> pairs, Seconds limit) override;

 private:
  PortCounts counts_at_end_of(Leg leg) const;

  const Fabric& fabric_;
  const Traffic& traffic_;
  Clock& clock_;
};

}  // namespace fabric_probe::sim
