#include "runner/schedule/packing.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "record/ceiling.hpp"

namespace fabric_probe {
namespace {

/// What each port adds to each limit in one round. A port that sends and receives at once counts once.
using LimitLoads = std::map<const SharedLimit*, std::map<PortIndex, Gbps>>;

LimitLoads loads_of(const RunRecord& record, const FlowPlan& flow) {
  LimitLoads loads;
  for (const FlowEndpoint& end : {flow.sender, flow.receiver}) {
    const PortIndex port = record.links[end.link].port;
    for (const SharedLimit& limit : record.node_of(end.link).shared_limits) {
      if (std::ranges::count(limit.ports, port) > 0 && !(limit.host_memory_only && end.gpu)) {
        loads[&limit][port] = wire_ceiling(record.port_of(end.link)).value_or(limit.capacity);
      }
    }
  }
  return loads;
}

bool fits_beside(const LimitLoads& taken, const LimitLoads& wanted) {
  return std::ranges::all_of(wanted, [&](const auto& entry) {
    const auto found = taken.find(entry.first);
    std::map<PortIndex, Gbps> ports = entry.second;
    if (found != taken.end()) {
      ports.insert(found->second.begin(), found->second.end());
    }
    Gbps total;
    for (const auto& [port, rate] : ports) {
      total = total + rate;
    }
    return ports.size() == 1 || total <= entry.first->capacity;
  });
}

struct QuietRound {
  Round flows;
  std::set<NodeIndex> nodes;
  std::set<std::uint32_t> leaves;          // whose uplinks are in use
  std::map<int, std::size_t> unmapped_on;  // by rail: flows whose way is unknown
};

}  // namespace

std::vector<Round> take_turns(const RunRecord& record, Round flows) {
  std::vector<Round> turns;
  if (std::ranges::all_of(record.nodes, [](const NodeInventory& node) { return node.shared_limits.empty(); })) {
    turns.push_back(std::move(flows));
    return turns;
  }
  std::vector<LimitLoads> taken;
  for (const FlowPlan& flow : flows) {
    const LimitLoads wanted = loads_of(record, flow);
    const auto turn = static_cast<std::size_t>(
        std::ranges::find_if(taken, [&](const LimitLoads& loads) { return fits_beside(loads, wanted); }) -
        taken.begin());
    turns.resize(std::max(turns.size(), turn + 1));
    taken.resize(turns.size());
    turns[turn].push_back(flow);
    for (const auto& [limit, ports] : wanted) {
      taken[turn][limit].insert(ports.begin(), ports.end());
    }
  }
  return turns;
}

std::vector<Round> pack_quietly(const RunRecord& record, const Layout& layout, std::span<const FlowPlan> flows,
                                std::size_t most_rounds) {
  constexpr std::size_t usual_leaf_size = 16;
  std::vector<QuietRound> rounds;
  for (const FlowPlan& flow : flows) {
    const LinkIndex from = flow.sender.link;
    const LinkIndex to = flow.receiver.link;
    const int rail = record.links[from].rail;
    const bool crosses = layout.on_different_leaves(from, to);
    const bool unmapped = from != to && !crosses && !layout.same_leaf(from, to);
    // Without a map, about one flow a leaf seldom collides, and a verdict needs several bad retests anyway.
    const std::size_t most_unmapped = std::max<std::size_t>(1, layout.rails[rail].size() / usual_leaf_size);
    auto round = std::ranges::find_if(rounds, [&](QuietRound& open) {
      return !open.nodes.contains(record.links[from].node) && !open.nodes.contains(record.links[to].node) &&
             !(crosses && (open.leaves.contains(*layout.leaf[from]) || open.leaves.contains(*layout.leaf[to]))) &&
             !(unmapped && open.unmapped_on[rail] >= most_unmapped);
    });
    if (round == rounds.end()) {
      if (rounds.size() == most_rounds) {
        continue;
      }
      round = rounds.emplace(rounds.end());
    }
    round->flows.push_back(flow);
    round->nodes.insert({record.links[from].node, record.links[to].node});
    if (crosses) {
      round->leaves.insert({*layout.leaf[from], *layout.leaf[to]});
    }
    round->unmapped_on[rail] += unmapped ? 1 : 0;
  }
  std::vector<Round> packed;
  packed.reserve(rounds.size());
  for (QuietRound& round : rounds) {
    packed.push_back(std::move(round.flows));
  }
  return packed;
}

}  // namespace fabric_probe
