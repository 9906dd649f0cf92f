#include "diagnosis/model/retests.hpp"

#include <algorithm>
#include <map>
#include <tuple>

namespace fabric_probe {
namespace {

constexpr std::size_t partners_to_choose_from = 16;
/// Results often make the rest needless, so a cause gets no more than this before diagnosis looks again.
constexpr std::size_t most_retests_at_once = 5;
constexpr std::size_t ends_sampled_of_a_group = 3;

Route route_of(EndIndex end, FlowRole role, EndIndex partner) {
  return role == FlowRole::sender ? Route{{end, partner}} : Route{{partner, end}};
}

}  // namespace

RetestPlanner::RetestPlanner(const Evidence& evidence, const Situation& situation, const Separator& separator)
    : evidence_(evidence),
      graph_(evidence.graph),
      situation_(situation),
      separator_(separator),
      booked_with_(graph_.link_count()) {}

void RetestPlanner::add(EndIndex end, FlowRole role, EndIndex partner) {
  if (situation_.can_retest(graph_.link_of(end)) && situation_.can_retest(graph_.link_of(partner))) {
    retests_.push_back({.route = route_of(end, role, partner), .length = length_});
    booked_with_[graph_.link_of(end)].push_back(graph_.link_of(partner));
    booked_with_[graph_.link_of(partner)].push_back(graph_.link_of(end));
  }
}

void RetestPlanner::repeat(SampleIndex index) {
  const Sample& seen = evidence_.sample(index);
  const std::size_t before = retests_.size();
  add(seen.route.ends[0], FlowRole::sender, seen.route.ends[1]);
  if (retests_.size() > before) {
    retests_.back().flow_label = seen.flow_label;
    retests_.back().one_route = seen.one_route;
  }
}

void RetestPlanner::add_on_route(RouteIndex index) {
  const TracedRoute& route = graph_.wiring().route(index);
  add(route.sender, FlowRole::sender, route.receiver);
  retests_.back().flow_label = route.flow_label;
  retests_.back().one_route = route.flow_label != 0;
}

/// On new routes that have the least in common with its bad ones, and on those again where no others are known.
void RetestPlanner::test_hop(const Cause& cause, std::size_t count, bool needs_control) {
  const Wiring& wiring = graph_.wiring();
  std::map<HopIndex, std::size_t> crossings;
  for (const SampleIndex index : cause.support) {
    for (const HopIndex hop : evidence_.hops.hops_of(evidence_.sample(index))) {
      ++crossings[hop];
    }
  }
  const auto in_common = [&](RouteIndex index) {
    std::size_t shared = 0;
    for (const HopIndex hop : wiring.hops_of_route(index)) {
      shared += crossings[hop];
    }
    return std::pair(shared, retests_at(wiring.route(index).sender) + retests_at(wiring.route(index).receiver));
  };
  const std::size_t first = retests_.size();
  std::vector<RouteIndex> untried = separator_.untried_routes(cause.part.hop);
  for (; count > 0 && !untried.empty(); --count) {
    const RouteIndex index = std::ranges::min(untried, {}, in_common);
    std::erase(untried, index);
    add_on_route(index);
    for (const HopIndex hop : wiring.hops_of_route(index)) {
      ++crossings[hop];
    }
  }
  repeat_support(cause, count, false);
  std::vector<HopIndex> others = needs_control ? wiring.alternatives_to(cause.part.hop) : std::vector<HopIndex>();
  // Most rivals fall to the flows that confirm the cause, so they are looked at only after those.
  for (const Part& rival : retests_.size() == first ? std::span(cause.rivals) : std::span<const Part>()) {
    if (rival.kind == PartKind::hop) {
      others.push_back(rival.hop);
    }
  }
  std::vector<RouteIndex> avoiding;
  for (const HopIndex other : others) {
    std::ranges::copy_if(separator_.untried_routes(other), std::back_inserter(avoiding), [&](RouteIndex index) {
      return std::ranges::count(wiring.hops_of_route(index), cause.part.hop) == 0;
    });
  }
  if (!avoiding.empty()) {
    add_on_route(std::ranges::min(avoiding, {}, in_common));
  }
  if (!others.empty() && !needs_control && !untried.empty()) {
    add_on_route(std::ranges::min(untried, {}, in_common));
  }
}

std::size_t RetestPlanner::retests_at(EndIndex end) const {
  return std::ranges::count_if(evidence_.samples_at(end),
                               [&](SampleIndex index) { return evidence_.sample(index).isolated; });
}

std::size_t RetestPlanner::times_tested(EndIndex end, LinkIndex partner) const {
  return std::ranges::count(booked_with_[graph_.link_of(end)], partner) +
         std::ranges::count_if(evidence_.samples_at(end), [&](SampleIndex index) {
           const Sample& seen = evidence_.sample(index);
           return seen.isolated && graph_.link_of(evidence_.partner_in(seen, end)) == partner;
         });
}

bool RetestPlanner::test_end(EndIndex end, FlowRole role, const std::function<bool(LinkIndex)>& prefer) {
  const LinkIndex link = graph_.link_of(end);
  const std::vector<LinkIndex> partners = separator_.nearest(
      link, partners_to_choose_from, [&](LinkIndex other) { return separator_.is_fit_partner(other, end, role); });
  if (partners.empty() || !situation_.can_retest(link)) {
    return false;
  }
  add(end, role, std::ranges::min(partners, {}, [&](LinkIndex other) {
        return std::tuple(prefer && !prefer(other), times_tested(end, other), !graph_.share_a_leaf(link, other),
                          booked_with_[other].size());
      }));
  return true;
}

/// The worst of its flows first, and last those whose retest was good.
void RetestPlanner::repeat_support(const Cause& cause, std::size_t count, bool on_new_routes) {
  constexpr std::size_t most_considered = 256;
  const auto rank = [&](SampleIndex index) {
    const Sample& seen = evidence_.sample(index);
    const auto passed = std::ranges::count_if(evidence_.samples_at(seen.route.ends[0]), [&](SampleIndex other) {
      const Sample& retest = evidence_.sample(other);
      return retest.isolated && retest.route == seen.route && !evidence_.is_gross(retest);
    });
    return std::tuple(passed, !seen.isolated, -seen.harm, index);
  };
  std::vector<decltype(rank(0))> ranked;
  for (const SampleIndex index : std::span(cause.support).last(std::min(cause.support.size(), most_considered))) {
    ranked.push_back(rank(index));
  }
  std::ranges::sort(ranked);
  for (std::size_t turn = 0; turn < count && !ranked.empty(); ++turn) {
    const SampleIndex index = std::get<3>(ranked[turn % ranked.size()]);
    // A second route tells a bad pair from one bad way between them.
    if (on_new_routes || (cause.part.kind == PartKind::link_pair && turn + cause.bad_retests == 1)) {
      add(evidence_.sample(index).route.ends[0], FlowRole::sender, evidence_.sample(index).route.ends[1]);
    } else {
      repeat(index);
    }
  }
}

/// A group is retested on a sample of its ends.
void RetestPlanner::test_ends(const Cause& cause, std::size_t count) {
  const std::size_t done = cause.bad_retests + cause.good_retests;
  const std::size_t sampled = std::min(cause.ends.size(), ends_sampled_of_a_group);
  for (std::size_t turn = done; turn < done + std::max(count, done == 0 && count > 0 ? sampled : 0); ++turn) {
    const EndIndex end = cause.ends[(turn * cause.ends.size() / sampled + turn / sampled) % cause.ends.size()];
    const FlowRole role = retest_role(cause.direction, turn);
    const auto tells_most = [&](LinkIndex other) {
      return graph_.is_gpu(end) ? separator_.is_route_cleared(route_of(end, role, other))
                                : cause.timing != Timing::at_times || graph_.share_a_leaf(end, other);
    };
    if (test_end(end, role, tells_most)) {
      continue;
    }
    // All of its rail is harmed, or it has no partner at all.
    const auto others =
        separator_.nearest(graph_.link_of(end), 1, [&](LinkIndex other) { return evidence_.is_as_fast(other, end); });
    if (others.empty()) {
      repeat_support(cause, 1, true);
    } else {
      add(end, role, others.front());
    }
  }
}

/// Looks, around the cause's own flows, for one that crosses only one of the two parts.
bool RetestPlanner::separate(const Cause& cause, const Part& rival) {
  constexpr std::size_t most_tries = 2;
  // A rival that harms only some flows can outlast any number of good ones, which matters less where no host is at
  // stake.
  const std::size_t most_retests_at_an_end = is_in_a_host(cause.part.kind) ? 16 : 4;
  for (const FlowRole role : both_roles) {
    const EndIndex own = evidence_.sample(cause.support.front()).route.end(role);
    std::vector<EndIndex> ends{graph_.link_of(own), own};
    const auto is_leaf_mate = [&](LinkIndex other) {
      return graph_.share_a_leaf(own, other) && separator_.is_fit_partner(other, own, opposite(role));
    };
    std::ranges::copy(separator_.nearest(graph_.link_of(own), 1, is_leaf_mate), std::back_inserter(ends));
    std::erase_if(ends, [&](EndIndex end) { return retests_at(end) >= most_retests_at_an_end; });
    for (const EndIndex end : ends) {
      const auto separates = [&](LinkIndex other) {
        const Route route = route_of(end, role, other);
        return graph_.crosses(route, cause.part, cause.direction) != graph_.crosses(route, rival, Direction::both) &&
               separator_.is_fit_partner(other, end, role) && times_tested(end, other) < most_tries;
      };
      if (const auto partners = separator_.nearest(graph_.link_of(end), 1, separates); !partners.empty()) {
        add(end, role, partners.front());
        return true;
      }
    }
  }
  return false;
}

void RetestPlanner::test(const Cause& cause, std::size_t count, const Separation& separation) {
  if (cause.part.kind == PartKind::hop) {
    test_hop(cause, std::max(count, separation.routes_to_try), separation.needs_control);
    return;
  }
  const std::size_t first = retests_.size();
  for (const LinkIndex partner : separation.partners_to_meet) {
    add(cause.ends.front(), retest_role(cause.direction, 0), partner);
  }
  count = std::min(std::max(count, separation.routes_to_try), most_retests_at_once);
  count -= std::min(count, retests_.size() - first);
  if (cause.ends.empty()) {
    repeat_support(cause, count, false);
  } else {
    test_ends(cause, count);
  }
  for (const LinkIndex partner : separation.partners_to_clear) {
    if (retests_at(partner) < most_retests_at_once && retests_.size() - first < most_retests_at_once) {
      test_end(partner, opposite(retest_role(cause.direction, 0)));
    }
  }
  // Most rivals fall to the flows that confirm the cause, so they are looked at only after those.
  if (retests_.size() == first) {
    for (const Part& rival : cause.rivals) {
      if (separate(cause, rival)) {
        break;
      }
    }
  }
}

}  // namespace fabric_probe
