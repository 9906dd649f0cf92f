#include "diagnosis/model/separation.hpp"

#include <algorithm>
#include <set>

#include "diagnosis/model/fit.hpp"

namespace fabric_probe {
namespace {

/// Without a partner known to share its leaf, a link must be bad on several routes. Two queue pairs meet one bad uplink
/// among eight on all of five routes once in 1,400 times, and on all of eight once in 100,000.
constexpr std::size_t fewest_routes_for_a_host = 5;
constexpr std::size_t wanted_routes_for_a_host = 8;
/// Where this many routes are bad, a host that is alone on its leaf may well have no good one.
constexpr double widespread_share = 0.2;
constexpr std::size_t leaf_mates_sought_at_once = 8;
/// Keeps a rail full of suspects from costing its length squared.
constexpr std::size_t farthest_partner = 512;

std::size_t slot_of(FlowRole role) {
  return role == FlowRole::sender ? 0 : 1;
}

}  // namespace

Separator::Separator(const Evidence& evidence, const Situation& situation, std::span<const Cause> causes)
    : evidence_(evidence), graph_(evidence.graph), situation_(situation), implicated_(graph_.link_count()) {
  for (const Cause& cause : causes) {
    for (const FlowRole role : both_roles) {
      for (const EndIndex end : is_in_a_host(cause.part.kind) && includes(cause.direction, role)
                                    ? std::span(cause.ends)
                                    : std::span<const EndIndex>()) {
        if (!graph_.is_gpu(end)) {
          implicated_[end].at(slot_of(role)) = true;
        }
      }
      for (const SampleIndex index :
           is_stretch(cause.part.kind) ? std::span(cause.support) : std::span<const SampleIndex>()) {
        const EndIndex end = evidence.sample(index).route.end(role);
        implicated_[graph_.link_of(end)].at(slot_of(role)) = true;
        double& widespread_harm = bad_routes_[graph_.rail_of(end)];
        // Flows do not fail by accident, so a spine that fails any of them may fail all of one host's.
        const bool is_widespread =
            cause.part.kind >= PartKind::divide &&
            (cause.hit_share >= widespread_share || evidence.symptom.accidents == Accidents::rare);
        widespread_harm = std::max(widespread_harm, is_widespread ? cause.level.harm : 0);
      }
    }
  }
}

bool Separator::is_fit_partner(LinkIndex partner, EndIndex end, FlowRole role) const {
  const EndState state = evidence_.state(partner, direction_of(opposite(role)));
  return evidence_.is_as_fast(partner, end) && state.steady_harm < evidence_.noticeable_harm(false) &&
         (state.onset == 0 || !implicated_[partner].at(slot_of(opposite(role)))) &&
         !(situation_.always_fails && situation_.always_fails(partner));
}

std::vector<LinkIndex> Separator::nearest(LinkIndex link, std::size_t count,
                                          const std::function<bool(LinkIndex)>& test) const {
  const auto rail = std::ranges::find_if(situation_.rails, [&](const std::vector<LinkIndex>& links) {
    return situation_.positions[link] < links.size() && links[situation_.positions[link]] == link;
  });
  std::vector<LinkIndex> found;
  const std::size_t home = situation_.positions[link];
  const std::size_t reach = rail == situation_.rails.end() ? 0 : std::min(rail->size(), farthest_partner);
  for (std::size_t distance = 1; distance < reach && found.size() < count; ++distance) {
    for (const std::size_t place : {home + distance, home - distance}) {  // the second may wrap past the end
      if (place < rail->size() && situation_.can_retest((*rail)[place]) && test((*rail)[place])) {
        found.push_back((*rail)[place]);
      }
    }
  }
  std::ranges::stable_partition(found, [&](LinkIndex other) { return graph_.share_a_leaf(link, other); });
  while (found.size() > count) {
    found.pop_back();
  }
  return found;
}

bool Separator::was_bad_with(const Cause& cause, LinkIndex partner) const {
  const EndIndex end = cause.ends.front();
  const SampleIndex onset = evidence_.state(end, cause.direction).onset;
  return std::ranges::any_of(evidence_.samples_at(end), [&](SampleIndex index) {
    const Sample& seen = evidence_.sample(index);
    return index >= onset && graph_.link_of(evidence_.partner_in(seen, end)) == partner && evidence_.is_bad(seen) &&
           evidence_.shows(seen, end, cause.direction);
  });
}

bool Separator::was_good_with(const Cause& cause, LinkIndex partner) const {
  const EndIndex end = cause.ends.front();
  return std::ranges::any_of(evidence_.samples_at(end), [&](SampleIndex index) {
    const Sample& seen = evidence_.sample(index);
    return index >= cause.onset && graph_.link_of(evidence_.partner_in(seen, end)) == partner &&
           !evidence_.is_bad(seen) && evidence_.shows(seen, end, cause.direction);
  });
}

/// A bad uplink makes both links of a small leaf look harmed, so one that was good with this end will do as well.
bool Separator::is_fit_leaf_mate(const Cause& cause, LinkIndex partner) const {
  return is_fit_partner(partner, cause.ends.front(), retest_role(cause.direction, 0)) || was_good_with(cause, partner);
}

/// Without a map: its neighbours by host name, and the links that a bad uplink of the same leaf would also implicate.
std::vector<LinkIndex> Separator::likely_leaf_mates(const Cause& cause) const {
  constexpr std::size_t most_implicated = 2;
  const LinkIndex link = cause.ends.front();
  const FlowRole role = retest_role(cause.direction, 0);
  std::vector<LinkIndex> mates = nearest(link, most_implicated, [&](LinkIndex other) {
    return implicated_[other].at(slot_of(role)) && evidence_.is_as_fast(other, link);
  });
  for (const bool after : {false, true}) {
    const auto is_on_side = [&](LinkIndex other) {
      return (situation_.positions[other] > situation_.positions[link]) == after && is_fit_leaf_mate(cause, other);
    };
    for (const LinkIndex neighbour : nearest(link, 1, is_on_side)) {
      if (std::ranges::count(mates, neighbour) == 0) {
        mates.push_back(neighbour);
      }
    }
  }
  return mates;
}

bool Separator::is_route_cleared(const Route& route) const {
  const Route between_links{{graph_.link_of(route.ends[0]), graph_.link_of(route.ends[1])}};
  return graph_.share_a_leaf(route.ends[0], route.ends[1]) ||
         std::ranges::any_of(evidence_.samples_at(between_links.ends[0]), [&](SampleIndex index) {
           const Sample& seen = evidence_.sample(index);
           return seen.route == between_links && (!evidence_.is_gross(seen) || seen.contention == Contention::observed);
         });
}

/// A GPU needs only one good partner, over a route that host memory has cleared.
void Separator::check_partners(const Cause& cause, Separation& separation) const {
  const std::size_t needed = graph_.is_of_gpus(cause.part) ? 1 : 2;
  const bool may_be_its_routes =
      graph_.is_of_gpus(cause.part) && !evidence_.symptom.lies_in_gpus && !evidence_.symptom.spares_switches;
  std::set<SetIndex> cleared_nodes;
  std::set<LinkIndex> others;
  for (const SampleIndex index : cause.support) {
    if (may_be_its_routes && !is_route_cleared(evidence_.sample(index).route)) {
      continue;
    }
    for (const FlowRole role : both_roles) {
      const EndIndex partner = evidence_.sample(index).route.end(role);
      if (graph_.node_of(partner) == graph_.node_of(cause.ends.front())) {
        continue;
      }
      const EndState state = evidence_.state(partner, direction_of(role));
      const bool is_known_good = evidence_.symptom.lies_in_gpus && !graph_.is_gpu(partner);
      if (is_known_good || (state.last_good && *state.last_good >= cause.onset)) {
        cleared_nodes.insert(graph_.node_of(partner));
      } else {
        others.insert(graph_.link_of(partner));
      }
    }
  }
  if (cleared_nodes.size() < needed) {
    separation.partners_to_clear.assign(others.begin(), others.end());
    separation.routes_to_try = std::max(separation.routes_to_try, needed - cleared_nodes.size());
    separation.placement = Placement::open;
    separation.is_enough = false;
  }
}

/// Later flows take other routes than earlier ones. Only a partner that was good and is now bad shows that a part
/// changed.
std::optional<LinkIndex> Separator::partner_to_show_a_change(const Cause& cause) const {
  const EndIndex end = cause.ends.front();
  std::vector<LinkIndex> once_good;
  for (const SampleIndex index : evidence_.samples_at(end)) {
    if (const Sample& seen = evidence_.sample(index);
        !evidence_.is_bad(seen) && evidence_.shows(seen, end, cause.direction)) {
      once_good.push_back(graph_.link_of(evidence_.partner_in(seen, end)));
    }
  }
  const auto nearest_ones =
      nearest(graph_.link_of(end), 2, [&](LinkIndex other) { return std::ranges::count(once_good, other) > 0; });
  const auto is_bad_now = [&](LinkIndex partner) { return was_bad_with(cause, partner); };
  return nearest_ones.empty() || std::ranges::any_of(nearest_ones, is_bad_now) ? std::nullopt
                                                                               : std::optional(nearest_ones.front());
}

/// For an end that has not been bad with a partner known to share its leaf.
void Separator::check_routes(Cause& cause, Separation& separation) const {
  const EndIndex end = cause.ends.front();
  const FlowRole role = retest_role(cause.direction, 0);
  const bool is_mapped = graph_.leaf_of(end) != no_set;
  const auto is_new = [&](LinkIndex other) { return !was_bad_with(cause, other); };
  const auto bad_routes = bad_routes_.find(graph_.rail_of(end));
  const bool has_bad_routes = bad_routes != bad_routes_.end();
  if (!is_mapped && has_bad_routes && bad_routes->second > 0 &&
      cause.level.harm <= evidence_.symptom.stands_out_from(2 * bad_routes->second, false)) {
    separation = {.placement = Placement::open, .is_enough = false};
    return;
  }
  // The links of a node are on different leaves, and have only the spines in common.
  const bool may_be_uplinks = cause.part.kind == PartKind::host_link || has_bad_routes ||
                              (!graph_.is_gpu(end) && cause.direction == Direction::rx);
  const Part uplinks{PartKind::uplinks, graph_.behind_uplinks_of(end)};
  const auto is_behind_them = [&](SampleIndex index) {
    return graph_.behind_uplinks_of(evidence_.partner_in(evidence_.sample(index), end)) == uplinks.set;
  };
  if (uplinks.set != no_set && may_be_uplinks && std::ranges::count(cause.rivals, uplinks) == 0 &&
      (is_mapped || std::ranges::none_of(cause.support, is_behind_them))) {
    cause.rivals.push_back(uplinks);
  }
  bool seems_alone = false;
  if (is_mapped) {
    separation.partners_to_meet = nearest(graph_.link_of(end), 1, [&](LinkIndex other) {
      return graph_.share_a_leaf(end, other) && is_fit_leaf_mate(cause, other);
    });
  } else if (!graph_.is_gpu(end)) {
    std::ranges::copy_if(likely_leaf_mates(cause), std::back_inserter(separation.partners_to_meet), is_new);
    if (uplinks.set != no_set && std::ranges::none_of(cause.support, is_behind_them)) {
      const auto is_traced_mate = [&](LinkIndex other) {
        return graph_.behind_uplinks_of(other) == uplinks.set && is_fit_leaf_mate(cause, other) && is_new(other);
      };
      if (auto mates = nearest(end, 1, is_traced_mate); !mates.empty()) {
        separation.partners_to_meet = std::move(mates);
      }
    }
    const auto count = [&](std::span<const SampleIndex> samples, Nearness nearness) {
      return std::ranges::count(samples, nearness, [&](SampleIndex index) { return evidence_.sample(index).nearness; });
    };
    seems_alone = cause.part.kind == PartKind::host_link && count(evidence_.samples_at(end), Nearness::near) == 0 &&
                  count(cause.support, Nearness::far) * 2 > std::ssize(cause.support);
    // What it sends goes to many ports, and so takes many routes.
    const bool may_share_one_route = cause.direction == Direction::rx || !evidence_.symptom.has_direction;
    if (separation.partners_to_meet.empty() && situation_.must_seek_leaf_mates &&
        (may_share_one_route || seems_alone) && count(cause.support, Nearness::near) == 0) {
      separation.partners_to_meet = nearest(end, leaf_mates_sought_at_once, [&](LinkIndex other) {
        return is_fit_partner(other, end, role) && is_new(other);
      });
    }
  }

  const bool has_third_link = nearest(graph_.link_of(end), 2, [](LinkIndex /*other*/) { return true; }).size() == 2;
  const auto routes = static_cast<std::size_t>(
      std::ranges::count_if(cause.support, [&](SampleIndex index) { return !evidence_.repeats_route(index); }));
  const std::size_t more = has_bad_routes ? fewest_routes_for_a_host : 0;
  const bool lacks_routes = has_third_link && routes < fewest_routes_for_a_host + more;
  if (has_third_link && routes < wanted_routes_for_a_host + more &&
      (!is_mapped || separation.partners_to_meet.empty())) {
    separation.routes_to_try = std::max(separation.routes_to_try, wanted_routes_for_a_host + more - routes);
  }
  separation.is_enough = separation.is_enough && !lacks_routes && separation.partners_to_meet.empty();
  if (cause.timing == Timing::at_times || !separation.partners_to_meet.empty() ||
      (lacks_routes && (has_bad_routes || is_mapped))) {
    separation.placement = Placement::open;
  } else if (seems_alone) {
    separation.placement = Placement::tied;
  }
}

std::vector<RouteIndex> Separator::untried_routes(HopIndex hop) const {
  std::vector<RouteIndex> untried;
  for (const RouteIndex index : graph_.wiring().routes_across(hop)) {
    const TracedRoute& route = graph_.wiring().route(index);
    const auto took_it = [&](SampleIndex other) {
      const Sample& seen = evidence_.sample(other);
      return seen.route == Route{{route.sender, route.receiver}} &&
             (route.flow_label == 0 || seen.flow_label == route.flow_label);
    };
    if (situation_.is_live() && situation_.can_retest(route.sender) && situation_.can_retest(route.receiver) &&
        is_fit_partner(route.receiver, route.sender, FlowRole::sender) &&
        is_fit_partner(route.sender, route.receiver, FlowRole::receiver) &&
        std::ranges::none_of(evidence_.samples_at(route.sender), took_it)) {
      untried.push_back(index);
    }
  }
  return untried;
}

/// A switch fits both directions of one cable better than either direction does.
void Separator::add_cables_that_carry_all_flows(Cause& cause) const {
  const auto hops = graph_.wiring().hops();
  for (const HopIndex cable : evidence_.hops.hops_of(evidence_.sample(cause.support.front()))) {
    const auto is_either_way = [&](HopIndex other) {
      return std::minmax(hops[other].from, hops[other].to) == std::minmax(hops[cable].from, hops[cable].to);
    };
    const auto crosses_it = [&](SampleIndex index) {
      return std::ranges::any_of(evidence_.hops.hops_of(evidence_.sample(index)), is_either_way);
    };
    if (cable != cause.part.hop && std::ranges::count(cause.rivals, cable, &Part::hop) == 0 &&
        std::ranges::all_of(cause.support, crosses_it)) {
      cause.rivals.push_back(graph_.part_of_hop(cable));
    }
  }
}

/// A hop is named for several bad routes that share nothing else, beside a good retest that avoids it.
Separation Separator::separate_hop(Cause& cause) const {
  constexpr double clear_contrast_nats = 8;
  const Wiring& wiring = graph_.wiring();
  const SwitchHop& hop = wiring.hops()[cause.part.hop];
  const auto is_same_cable = [&](const Part& rival) {
    return rival.kind == PartKind::hop && hop.is_one_cable() &&
           wiring.hops()[rival.hop].ways == std::vector{CableWay{hop.ways.front().cable, !hop.ways.front().reversed}};
  };
  // Where acknowledgements return by the same cable, only a flow each way shows which direction is dead.
  const auto was_tried = [&](HopIndex way) {
    return std::ranges::any_of(cause.support, [&](SampleIndex index) {
      return evidence_.hops.has_one_route(evidence_.sample(index)) &&
             evidence_.hops.is_sent_across(evidence_.sample(index), way);
    });
  };
  const auto is_as_dead = [&](const Part& rival) {
    return is_same_cable(rival) && was_tried(rival.hop) && was_tried(cause.part.hop);
  };
  cause.direction = std::erase_if(cause.rivals, is_as_dead) > 0 ? Direction::both : cause.direction;
  std::set<std::pair<Route, std::uint32_t>> routes;
  for (const SampleIndex index : cause.support) {
    const Sample& seen = evidence_.sample(index);
    if (evidence_.hops.has_one_route(seen)) {
      routes.emplace(seen.route, seen.one_route ? seen.flow_label : 0);
    }
  }
  if (hop.is_through_a_switch()) {
    add_cables_that_carry_all_flows(cause);
  }
  const auto control = evidence_.hops.control_of(cause.part.hop, cause.part.hop);
  const bool has_control = !control || (control->was_retested &&
                                        evidence_.symptom.contrast(cause.level, control->level) > clear_contrast_nats);
  const std::size_t lacking = fewest_routes_for_a_hop - std::min(routes.size(), fewest_routes_for_a_hop);
  if (lacking == 0 && has_control) {
    std::erase_if(cause.rivals, [](const Part& rival) { return rival.kind != PartKind::hop; });
  }
  const bool is_exact = lacking == 0 && has_control && cause.rivals.empty() && cause.timing == Timing::steady;

  const std::vector<RouteIndex> untried_ones = untried_routes(cause.part.hop);
  const std::size_t untried = untried_ones.size();
  const bool can_shed_a_rival = std::ranges::any_of(untried_ones, [&](RouteIndex index) {
    return std::ranges::any_of(cause.rivals, [&](const Part& rival) {
      return std::ranges::count(wiring.hops_of_route(index), rival.hop) == 0;
    });
  });
  return {.placement = is_exact ? Placement::exact : Placement::open,
          .routes_to_try = std::min(untried, lacking),
          .needs_traces = untried < lacking || (!can_shed_a_rival && !cause.rivals.empty()),
          .needs_control = !has_control};
}

Separation Separator::separate(Cause& cause) const {
  if (cause.part.kind == PartKind::hop) {
    return separate_hop(cause);
  }
  const auto needs_no_partner = [&](SampleIndex index) {
    const Sample& seen = evidence_.sample(index);
    return seen.at_receiver || graph_.link_of(seen.route.ends[0]) == graph_.link_of(seen.route.ends[1]);
  };
  if (std::ranges::count_if(cause.support, needs_no_partner) * 2 > std::ssize(cause.support)) {
    cause.rivals.clear();
    return {};
  }
  if (const auto partner = cause.timing == Timing::since ? partner_to_show_a_change(cause) : std::nullopt) {
    return {.placement = Placement::open, .partners_to_meet = {*partner}, .is_enough = false, .is_in_doubt = true};
  }
  if (!is_in_a_host(cause.part.kind)) {
    return {};
  }
  const EndIndex end = cause.ends.front();
  const bool at_times = cause.timing == Timing::at_times;
  const auto within_its_leaf = std::ranges::count_if(cause.support, [&](SampleIndex index) {
    return graph_.share_a_leaf(end, evidence_.partner_in(evidence_.sample(index), end));
  });
  Separation separation;
  if (situation_.is_live() && !evidence_.symptom.lies_in_gpus && !evidence_.symptom.spares_switches &&
      within_its_leaf < (at_times ? 2 : 1)) {
    check_routes(cause, separation);
  }
  if (cause.rivals.empty()) {
    check_partners(cause, separation);
  } else if (separation.placement == Placement::exact) {
    separation.placement = at_times ? Placement::open : Placement::tied;
  }
  return separation;
}

}  // namespace fabric_probe
