#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "diagnosis/history/fault_book.hpp"
#include "diagnosis/history/fleet_parts.hpp"
#include "record/history.hpp"
#include "record/run_summary.hpp"

namespace fabric_probe {

/// Indices into History::links, by the run and the way in which their software changed.
using ChangedLinks = std::map<std::pair<RunIndex, std::vector<VersionStep>>, std::vector<std::size_t>>;

/// Keeps the little that the fleet's state and its trends need from each run, so that one is in memory at a time.
class RunLedger {
 public:
  /// Oldest first, and all of one source. The runs that feed the trends must share their probe settings.
  void add(std::string name, const RunSummary& run, bool feeds_trends = true);
  /// Strikes these hosts, links and parts from the runs so far.
  void forget(const std::vector<std::string>& names);

  bool empty() const { return history_.runs.empty(); }
  const FaultBook& faults() const { return faults_; }
  const FleetParts& parts() const { return parts_; }

  /// Needs at least one run.
  History judge(const Thresholds& thresholds, UtcTime now) &&;

 private:
  using Versions = std::array<std::string, 4>;

  /// A finding, with names for its places that outlast a renamed host or device.
  struct PlacedFinding {
    Finding finding;
    std::vector<std::size_t> links;
    std::vector<std::string> keys;
  };

  std::vector<std::size_t> identify_links(const RunSummary& run);
  void note_versions(std::size_t link, const NodeSummary& node, const LinkSummary& port);
  void note_figures(std::size_t identity, const LinkSummary& figures);
  std::vector<PlacedFinding> place_findings(const RunResult& result) const;
  std::set<std::string> open_fault_keys() const;
  std::vector<std::string> keys_of(const Finding& finding) const;
  void note_blame(const std::vector<PlacedFinding>& findings);
  bool tested_again(const PlacedFinding& placed, const RunResult& result) const;
  void compare_findings(const std::vector<PlacedFinding>& findings, const RunResult& result);
  void report_open_faults();
  RunIndex this_run() const { return static_cast<RunIndex>(history_.runs.size()); }

  History history_;
  FaultBook faults_;
  FleetParts parts_;
  std::unordered_map<std::uint64_t, std::size_t> by_guid_;
  std::unordered_map<std::string, std::size_t> by_id_;  // whichever port had the name last
  std::set<Versions> known_versions_;
  std::vector<const Versions*> versions_;   // by link
  std::vector<bool> in_episode_;            // by link: blamed when it was last tested
  std::vector<std::string> cable_serials_;  // by link
  std::vector<bool> forgotten_;             // by link
  ChangedLinks changed_links_;
  std::vector<PlacedFinding> last_findings_;
};

}  // namespace fabric_probe
