#pragma once

#include <memory>
#include <vector>

#include "probes/switches/switch_collector.hpp"
#include "runner/coordinator.hpp"

namespace fabric_probe {

/// Reads the switch ports that a probe's flows may cross, before and after the load. It does nothing without
/// --switch-counters.
class SwitchWatch {
 public:
  SwitchWatch(Cluster& cluster, RunRecord& record) : cluster_(cluster), record_(record) {}

  /// Call it before the links are saved, since it names their switch ports. Returns the time to keep for `close`.
  Seconds open();
  /// After the survey: the flows that load the cables that it left idle.
  std::vector<Round> further_rounds();
  void close();

 private:
  void add_routes(const SwitchSweep& before, const SwitchSweep& after);
  Seconds time_left() const;

  Cluster& cluster_;
  RunRecord& record_;
  std::unique_ptr<SwitchCollector> hardware_;
  SwitchCollector* collector_ = nullptr;  // null where there is nothing to read again
  SweepScope scope_;
};

}  // namespace fabric_probe
