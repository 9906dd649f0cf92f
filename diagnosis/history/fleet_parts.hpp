#pragma once

#include <map>
#include <memory>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "record/history.hpp"
#include "record/run_summary.hpp"

namespace fabric_probe {

/// Each node, link and switch link of the fleet, as its latest test showed it.
class FleetParts {
 public:
  /// Oldest first. `identities` gives each of the run's links its index in History::links.
  void add(const RunSummary& run, RunIndex index, const std::vector<std::size_t>& identities);
  void forget(const std::set<std::string>& names);

  /// Fills in the ages, and the result's links and switch links. The history's links must not have been sorted yet.
  void describe(History& history) const;

  /// The latest test of each node.
  std::set<RunIndex> last_tests() const;

 private:
  using DetailReader = std::shared_ptr<const std::function<RunDetails()>>;

  struct DetailPlace {
    DetailReader reader;
    std::size_t row = 0;
  };
  struct LinkState {
    DetailPlace place;
    std::optional<Gbps> port_rate;
    std::optional<Gbps> tx;
    std::optional<Gbps> rx;
    std::optional<double> retries_per_s;
    bool was_tested = false;
  };
  struct SwitchLinkState {
    DetailPlace place;
    LinkStatus status = LinkStatus::untested;
    std::optional<RunIndex> last_tested;
  };
  struct NodeState {
    std::optional<RunIndex> last_tested;
    std::optional<RunIndex> last_turn;
    int failed_turns = 0;
  };

  std::vector<LinkState> links_;
  std::unordered_map<std::string, SwitchLinkState> switch_links_;
  std::unordered_map<std::string, NodeState> nodes_;
};

/// At most `count` hosts: those that have waited longest for a test. With `among`, only those, known or not.
std::vector<std::string> nodes_to_test_next(const History& history, std::size_t count,
                                            const std::optional<std::vector<std::string>>& among);

}  // namespace fabric_probe
