#include "runner/schedule/table_crossings.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>

#include "runner/schedule/packing.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_crossing_rounds = 4;

using LinkPair = std::pair<LinkIndex, LinkIndex>;
using SwitchExitPort = std::pair<std::uint64_t, int>;  // a switch's GUID, and the port that it sends by

class CrossingPlanner {
 public:
  CrossingPlanner(const RunRecord& record, const SwitchSweep& sweep) : record_(record) {
    for (const SweptNode& node : sweep.nodes) {
      for (const SweptPort& port : node.ports) {
        if (port.peer && port.peer->kind == NodeKind::adapter) {
          leaf_of_adapter_.emplace(port.peer->guid, node.guid);
        } else if (port.peer && port.number) {
          next_switch_.emplace(SwitchExitPort(node.guid, *port.number), port.peer->guid);
        }
      }
    }
    for (const FlowSample& flow : record.flows) {
      const LinkPair pair(flow.plan.sender.link, flow.plan.receiver.link);
      if (flow.plan.purpose == FlowPurpose::survey && !flow.failure && is_placed(pair.first) &&
          is_placed(pair.second)) {
        pairs_.push_back(pair);
        for (const LinkIndex link : {pair.first, pair.second}) {
          leaves_by_rail_[record.links[link].rail][leaf_of(link)].insert(link);
        }
      }
    }
    pairs_that_ran_ = pairs_.size();
    add_candidates();
  }

  std::vector<Round> rounds(SwitchCollector& switches, Seconds limit) {
    std::vector<AdapterPair> adapters;
    for (const auto& [sender, receiver] : pairs_) {
      adapters.push_back({record_.port_of(sender).guid, record_.port_of(receiver).guid});
    }
    paths_ = switches.forwarding_paths(adapters, limit);
    for (std::size_t index = 0; index < pairs_that_ran_; ++index) {
      cross(index);
    }
    std::vector<Round> rounds;
    for (std::size_t done = 0; done < most_crossing_rounds; ++done) {
      if (Round flows = next_round(); !flows.empty()) {
        std::ranges::move(take_turns(record_, std::move(flows)), std::back_inserter(rounds));
      }
    }
    return rounds;
  }

 private:
  bool is_placed(LinkIndex link) const { return leaf_of_adapter_.contains(record_.port_of(link).guid); }
  std::uint64_t leaf_of(LinkIndex link) const { return leaf_of_adapter_.at(record_.port_of(link).guid); }

  /// A table chooses by the receiver alone. So each leaf sends to every link of the next leaf, of the one after it, and
  /// of one far enough away to be in another pod.
  void add_candidates() {
    for (const auto& [rail, by_leaf] : leaves_by_rail_) {
      std::vector<std::vector<LinkIndex>> leaves;
      for (const auto& [leaf, links] : by_leaf) {
        leaves.emplace_back(links.begin(), links.end());
      }
      for (const std::size_t step : std::set<std::size_t>{1, 2, leaves.size() / 2}) {
        for (std::size_t from = 0; from < leaves.size() && step % leaves.size() != 0; ++from) {
          const std::vector<LinkIndex>& receivers = leaves[(from + step) % leaves.size()];
          for (std::size_t place = 0; place < receivers.size(); ++place) {
            pairs_.emplace_back(leaves[from][place % leaves[from].size()], receivers[place]);
          }
        }
      }
    }
  }

  /// Whether the pair's path had an idle cable.
  bool cross(std::size_t index) {
    bool had_idle_cable = false;
    std::uint64_t at = leaf_of(pairs_[index].first);
    for (const int port : paths_[index]) {
      const auto next = next_switch_.find({at, port});
      if (next == next_switch_.end()) {
        break;
      }
      had_idle_cable = crossed_.insert(next->first).second || had_idle_cable;
      at = next->second;
    }
    return had_idle_cable;
  }

  Round next_round() {
    Round flows;
    std::set<LinkIndex> busy;
    for (std::size_t index = pairs_that_ran_; index < pairs_.size(); ++index) {
      const auto [sender, receiver] = pairs_[index];
      if (!busy.contains(sender) && !busy.contains(receiver) && cross(index)) {
        busy.insert({sender, receiver});
        flows.push_back({.sender = {sender}, .receiver = {receiver}, .duration = flow_duration_});
      }
    }
    return flows;
  }

  const RunRecord& record_;
  Seconds flow_duration_ = survey_duration(record_);
  std::unordered_map<std::uint64_t, std::uint64_t> leaf_of_adapter_;
  std::map<SwitchExitPort, std::uint64_t> next_switch_;
  std::map<int, std::map<std::uint64_t, std::set<LinkIndex>>> leaves_by_rail_;
  std::vector<LinkPair> pairs_;  // those that ran, then the candidates
  std::size_t pairs_that_ran_ = 0;
  std::vector<ForwardingPath> paths_;  // by pair
  std::set<SwitchExitPort> crossed_;
};

}  // namespace

std::vector<Round> rounds_over_idle_cables(const RunRecord& record, const SwitchSweep& sweep, SwitchCollector& switches,
                                           Seconds limit) {
  return CrossingPlanner(record, sweep).rounds(switches, limit);
}

}  // namespace fabric_probe
