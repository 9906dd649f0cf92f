#pragma once

#include <array>
#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "record/history.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// Indices into History::links, by the run and the way in which their software changed.
using ChangedLinks = std::map<std::pair<RunIndex, std::vector<VersionStep>>, std::vector<std::size_t>>;

/// Keeps the little that trends need from each run, so that only one record need be in memory at a time.
class RunLedger {
 public:
  /// Oldest first. The runs must share their source and probe settings.
  void add(std::string name, const RunRecord& record, RunResult result);

  bool empty() const { return history_.runs.empty(); }

  /// Needs at least one run.
  History judge(const Thresholds& thresholds) &&;

 private:
  using Versions = std::array<std::string, 4>;

  /// A finding, with names for its places that outlast a renamed host or device.
  struct PlacedFinding {
    Finding finding;
    std::vector<std::size_t> links;
    std::vector<std::string> keys;
  };

  std::vector<std::size_t> identify_links(const RunRecord& record);
  void note_versions(std::size_t link, const NodeInventory& node, const PortInventory& port);
  void note_figures(LinkHistory& link, const LinkResult& figures) const;
  std::vector<PlacedFinding> place_findings(const RunResult& result) const;
  void note_blame(const std::vector<PlacedFinding>& findings);
  bool tested_again(const PlacedFinding& placed, const RunResult& result) const;
  void compare_findings(const std::vector<PlacedFinding>& findings, const RunResult& result);
  RunIndex this_run() const { return static_cast<RunIndex>(history_.runs.size()); }

  History history_;
  std::unordered_map<std::uint64_t, std::size_t> by_guid_;
  std::unordered_map<std::string, std::size_t> by_id_;  // whichever port had the name last
  std::set<Versions> known_versions_;
  std::vector<const Versions*> versions_;  // by link
  std::vector<bool> in_episode_;           // by link: blamed when it was last tested
  ChangedLinks changed_links_;
  std::vector<PlacedFinding> last_findings_;
};

}  // namespace fabric_probe
