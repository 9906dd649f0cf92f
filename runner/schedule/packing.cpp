#include "runner/schedule/packing.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "record/ceiling.hpp"

namespace fabric_probe {
namespace {

/// What each port adds to each limit in one round. A port that sends and receives at once counts once.
using LimitLoads = std::map<const SharedLimit*, std::map<PortIndex, Gbps>>;

void add_loads(const RunRecord& record, const FlowPlan& flow, LimitLoads& loads) {
  for (const FlowEndpoint& end : {flow.sender, flow.receiver}) {
    const PortIndex port = record.links[end.link].port;
    for (const SharedLimit& limit : record.node_of(end.link).shared_limits) {
      if (std::ranges::count(limit.ports, port) > 0 && !(limit.host_memory_only && end.gpu)) {
        loads[&limit][port] = wire_ceiling(record.port_of(end.link)).value_or(limit.capacity);
      }
    }
  }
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

/// A leaf, or without a map a run of neighbours on one rail that may well be one.
using Neighbourhood = std::pair<int, std::uint32_t>;

Neighbourhood neighbourhood_of(const RunRecord& record, const Layout& layout, LinkIndex link) {
  return layout.leaf[link] ? Neighbourhood{-1, *layout.leaf[link]}
                           : Neighbourhood{record.links[link].rail, layout.position[link] / usual_leaf_size};
}

/// By link: every flow of it has gone unanswered.
std::vector<bool> find_silent_links(const RunRecord& record) {
  std::vector<bool> is_silent(record.links.size());
  std::vector<bool> has_worked(record.links.size());
  for (const FlowSample& flow : record.flows) {
    for (const LinkIndex link : {flow.plan.sender.link, flow.plan.receiver.link}) {
      has_worked[link] = has_worked[link] || !flow.failure || flow.failure->cause != FailureCause::no_answer;
      is_silent[link] = !has_worked[link];
    }
  }
  return is_silent;
}

struct QuietRound {
  Round flows;
  std::set<LinkIndex> links;
  std::set<NodeIndex> nodes;
  std::set<Neighbourhood> neighbourhoods;
  std::set<int> rails;
  std::set<int> reserved_rails;
};

}  // namespace

std::vector<Round> take_turns(const RunRecord& record, Round flows) {
  std::vector<Round> turns;
  if (std::ranges::all_of(record.nodes, [](const NodeInventory& node) { return node.shared_limits.empty(); })) {
    turns.push_back(std::move(flows));
    return turns;
  }
  std::vector<LimitLoads> taken;
  for (auto next = flows.begin(); next != flows.end();) {
    // The flows of one incast stay together.
    const auto first = next;
    next = std::find_if(first + 1, flows.end(), [&](const FlowPlan& flow) {
      return flow.kind != FlowKind::incast || flow.receiver != first->receiver;
    });
    LimitLoads wanted;
    std::for_each(first, next, [&](const FlowPlan& flow) { add_loads(record, flow, wanted); });
    const auto turn = static_cast<std::size_t>(
        std::ranges::find_if(taken, [&](const LimitLoads& loads) { return fits_beside(loads, wanted); }) -
        taken.begin());
    turns.resize(std::max(turns.size(), turn + 1));
    taken.resize(turns.size());
    turns[turn].insert(turns[turn].end(), first, next);
    for (const auto& [limit, ports] : wanted) {
      taken[turn][limit].insert(ports.begin(), ports.end());
    }
  }
  return turns;
}

std::vector<Round> pack_quietly(const RunRecord& record, const Layout& layout, std::span<const FlowPlan> flows,
                                std::size_t most_rounds) {
  std::vector<QuietRound> rounds;
  const std::vector<bool> is_silent = flows.empty() ? std::vector<bool>() : find_silent_links(record);
  for (const FlowPlan& flow : flows) {
    const std::array links{flow.sender.link, flow.receiver.link};
    // Without a map any other flow on the rail could collide with it. That is likely on a small rail, and would
    // mislead the retest of a route.
    constexpr std::size_t small_rail_links = 128;
    const int rail = record.links[flow.sender.link].rail;
    const bool needs_its_rail =
        !layout.leaf[flow.sender.link] && (flow.flow_label != 0 || layout.rails[rail].size() <= small_rail_links);
    // A flow that will carry nothing disturbs no other, and needs only its two ports.
    const bool carries_nothing = flow.purpose == FlowPurpose::retest && (is_silent[links[0]] || is_silent[links[1]]);
    auto round = std::ranges::find_if(rounds, [&](const QuietRound& open) {
      const auto is_near_another = [&](LinkIndex link) {
        return open.nodes.contains(record.links[link].node) ||
               open.neighbourhoods.contains(neighbourhood_of(record, layout, link));
      };
      return !open.links.contains(links[0]) && !open.links.contains(links[1]) &&
             (carries_nothing || (!(needs_its_rail ? open.rails : open.reserved_rails).contains(rail) &&
                                  std::ranges::none_of(links, is_near_another)));
    });
    if (round == rounds.end()) {
      if (rounds.size() == most_rounds) {
        continue;
      }
      round = rounds.emplace(rounds.end());
    }
    round->flows.push_back(flow);
    round->links.insert(links.begin(), links.end());
    if (carries_nothing) {
      continue;
    }
    round->rails.insert(rail);
    if (needs_its_rail) {
      round->reserved_rails.insert(rail);
    }
    for (const LinkIndex link : links) {
      round->nodes.insert(record.links[link].node);
      round->neighbourhoods.insert(neighbourhood_of(record, layout, link));
    }
  }
  std::vector<Round> packed;
  packed.reserve(rounds.size());
  for (QuietRound& round : rounds) {
    packed.push_back(std::move(round.flows));
  }
  return packed;
}

}  // namespace fabric_probe
