#pragma once

#include <set>
#include <string>
#include <vector>

#include "diagnosis/history/witnesses.hpp"

namespace fabric_probe {

/// The confirmed faults of a series of runs. Only a test that could have shown a fault, or a person, closes it.
class FaultBook {
 public:
  /// Oldest first.
  void add(const RunSummary& run, RunIndex index);
  /// A port that is known by its GUID has a new name.
  void rename(const std::string& old_id, const std::string& id, const std::string& host);
  /// Drops the faults of these hosts, links and parts. A fault with no part goes by its scope.
  void forget(const std::set<std::string>& names);

  const std::vector<OpenFault>& open() const { return open_; }
  const std::vector<FleetFault>& cleared() const { return cleared_; }  // oldest first

  /// Without one of these runs, a fault would be lost or a cleared one would open again.
  std::set<RunIndex> runs_that_matter() const;

 private:
  void absorb_into(std::vector<OpenFault>& seen);
  void merge_unplaced_faults();
  void test_each_witness(OpenFault& open, const SummaryView& view, RunIndex index);
  void note_cleared(FleetFault fault, RunIndex index);

  std::vector<OpenFault> open_;
  std::vector<FleetFault> cleared_;
  std::set<RunIndex> clearing_runs_;
};

}  // namespace fabric_probe
