#include "diagnosis/model/fit.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

// What each further assumption adds to a cause's price.
constexpr double both_directions_nats = 1;
constexpr double timing_nats = 3;
constexpr double at_times_nats = 4;
constexpr double uneven_harm_nats = 3.5;
constexpr double unnamed_group_nats = 4;

/// One sample that is better than a cause allows may be a fluke too.
constexpr double most_misfit_nats = 8;

void keep_better(std::optional<Cause>& best, std::optional<Cause> other) {
  if (other && (!best || other->gain_nats() > best->gain_nats())) {
    best = std::move(other);
  }
}

}  // namespace

double price_of(PartKind kind) {
  constexpr double one_end_nats = 5;
  constexpr double group_nats = 7;
  constexpr double stretch_nats = 8;
  constexpr double tie_break_nats = 0.01;
  constexpr double hop_nats = 6;
  const double base = is_one_end(kind)              ? one_end_nats
                      : kind == PartKind::hop       ? hop_nats
                      : kind <= PartKind::link_pair ? group_nats
                                                    : stretch_nats;
  return base + tie_break_nats * static_cast<int>(kind);
}

Fitter::Fitter(const Evidence& evidence, double stray_share)
    : evidence_(evidence),
      graph_(evidence.graph),
      stray_end_nats_(stray_share > 0 ? std::min(price_of(PartKind::host_link), -std::log(stray_share))
                                      : price_of(PartKind::host_link)),
      visited_(evidence.symptom.samples.size()) {}

bool Fitter::is_first_visit(SampleIndex index) const {
  return std::exchange(visited_[index], visit_) != visit_;
}

std::vector<Direction> Fitter::directions_of(const Part& part) const {
  // What one link of a rail sends, another receives.
  const bool holds_both_ends =
      (part.kind >= PartKind::fabric && part.kind <= PartKind::rail) || part.kind == PartKind::spines;
  if (!evidence_.symptom.has_direction || holds_both_ends) {
    return {Direction::both};
  }
  return {Direction::tx, Direction::rx, Direction::both};
}

std::optional<Cause> Fitter::fit_all_flows(const Part& part, const Unexplained& unexplained) const {
  std::optional<Cause> best;
  const bool may_be_load = !is_one_end(part.kind) && evidence_.symptom.accidents == Accidents::measured;
  for (const Direction direction : directions_of(part)) {
    keep_better(best, fit_ends(part, direction, Load::any, unexplained));
    if (may_be_load) {
      keep_better(best, fit_ends(part, direction, Load::loaded_only, unexplained));
    }
  }
  return best;
}

std::optional<Cause> Fitter::fit_some_flows(const Part& part, const Unexplained& unexplained) const {
  if (part.kind == PartKind::hop) {
    return fit_hop(part, unexplained);
  }
  std::optional<Cause> best;
  for (const Direction direction : directions_of(part)) {
    keep_better(best, fit_routes(part, direction, unexplained));
  }
  return best;
}

/// A fault may hit its ends unevenly. It accounts for their harm up to the first gap, and what lies beyond stands out.
double Fitter::most_harm_explained(std::span<const double> harms, bool of_gpus) const {
  constexpr double ranges_to_a_gap = 3;
  const double low = harms[harms.size() / 8];
  double most = 0;
  for (std::size_t at = (harms.size() - 1) / 2; at < harms.size() && (most == 0 || harms[at] <= most); ++at) {
    // A few ends can be alike by chance, however uneven the fault.
    const double range = std::max(harms[at] - low, harms.size() > 1 ? harms[at] / static_cast<double>(at + 1) : 0);
    most = std::max(evidence_.symptom.stands_out_from(harms[at], of_gpus), harms[at] + ranges_to_a_gap * range);
  }
  // Too many to be exceptions.
  const auto beyond = static_cast<std::size_t>(harms.end() - std::ranges::upper_bound(harms, most));
  return beyond * 4 > harms.size() ? evidence_.symptom.stands_out_from(harms.back(), of_gpus) : most;
}

/// Absent where naming its harmed ends, or the smaller groups that hold them, is cheaper.
std::optional<double> Fitter::price_as_group(const Part& part, std::span<const Member> members, bool is_uneven) const {
  struct Tally {
    std::size_t harmed = 0;
    std::size_t judged = 0;
  };
  const EndIndex first = std::ranges::find_if(members, &Member::harmed)->end;
  const auto spans_several = [&](SetIndex (PartGraph::*set_of)(EndIndex) const) {
    return std::ranges::any_of(members, [&](const Member& member) {
      return member.harmed && (graph_.*set_of)(member.end) != (graph_.*set_of)(first);
    });
  };
  const bool several_rails = spans_several(&PartGraph::rail_of);
  // A probe of one rail says nothing about the others, and one node nothing about a switch.
  if ((part.kind != PartKind::node && !spans_several(&PartGraph::node_of)) ||
      (part.kind == PartKind::fabric && !several_rails &&
       graph_.ends_of(graph_.rail_of(first)).size() < graph_.link_count())) {
    return std::nullopt;
  }
  Tally whole;
  std::map<SetIndex, Tally> smaller;
  for (const Member& member : members) {
    const SetIndex set = part.kind == PartKind::software                              ? graph_.node_of(member.end)
                         : part.kind == PartKind::node || part.kind == PartKind::leaf ? no_set
                         : several_rails                                              ? graph_.rail_of(member.end)
                                                                                      : graph_.leaf_of(member.end);
    for (Tally* tally : {&whole, &smaller[set]}) {
      ++tally->judged;
      tally->harmed += member.harmed ? 1 : 0;
    }
  }
  const auto price_together = [&](PartKind kind, const Tally& tally) {
    return price_of(kind) + cost_of_choosing(tally.harmed, tally.judged) + (is_uneven ? uneven_harm_nats : 0);
  };
  double apart = 0;
  for (const auto& [set, tally] : smaller) {
    const double one_by_one = stray_end_nats_ * static_cast<double>(tally.harmed);
    const bool may_be_one = set != no_set && is_most(tally.harmed, tally.judged);
    apart += may_be_one ? std::min(one_by_one, price_together(graph_.group(set).kind, tally)) : one_by_one;
  }
  const bool is_unnamed = part.kind == PartKind::leaf && graph_.group(part.set).name.empty();
  const double price = price_together(part.kind, whole) + (is_unnamed ? unnamed_group_nats : 0);
  return price < apart ? std::optional(price) : std::nullopt;
}

/// The part's judged ends. Where most were harmed from the start, those harmed only of late are their victims.
std::vector<Fitter::Member> Fitter::members_of(const Part& part, Direction direction, Load load) const {
  std::vector<Member> members;
  std::ptrdiff_t late_less_steady = 0;
  for (const EndIndex end : graph_.ends_of(part.set)) {
    if (const EndState state = evidence_.state(end, direction, load); state.is_judged()) {
      members.push_back({end, state, evidence_.is_harmed(end, state)});
      late_less_steady += !members.back().harmed ? 0 : state.onset > 0 ? 1 : -1;
    }
  }
  for (Member& member : members) {
    member.harmed = member.harmed && (member.state.onset == 0 || late_less_steady > 0);
  }
  return members;
}

/// Where flows count few errors, clean ones only dilute an end's level. Steady loss at that level is a poor account of
/// the flows that hold all of its errors.
double Fitter::burst_nats(const Sample& seen, double harm) const {
  constexpr double usual_ratio = 3;
  constexpr double certain_weight = 1e3;  // times the sample's own
  const Level most{harm * usual_ratio, seen.weight * certain_weight};
  return evidence_.symptom.noise == Noise::counts && seen.harm > most.harm
             ? std::min(most_misfit_nats, evidence_.symptom.contrast(seen.level(), most))
             : 0;
}

/// One end that is grossly harmed may be so to a varying degree.
double Fitter::most_harm_explained_at(EndIndex end, const Cause& cause) const {
  std::vector<double> harms{cause.level.harm};
  if (cause.level.harm >= evidence_.symptom.route_tolerance && evidence_.symptom.noise == Noise::normal &&
      (cause.direction != Direction::both || !evidence_.symptom.has_direction)) {
    for (const SampleIndex index : evidence_.samples_at(end)) {
      const Sample& seen = evidence_.sample(index);
      if (index >= cause.onset && evidence_.is_bad(seen) && seen.contention != Contention::observed &&
          evidence_.shows(seen, end, cause.direction)) {
        harms.push_back(seen.harm);
      }
    }
  }
  std::ranges::sort(harms);
  return most_harm_explained(harms, graph_.is_gpu(end));
}

std::optional<Cause> Fitter::fit_ends(const Part& part, Direction direction, Load load,
                                      const Unexplained& unexplained) const {
  const Symptom& symptom = evidence_.symptom;
  const bool of_gpus = graph_.is_of_gpus(part);
  const std::vector<Member> members = members_of(part, direction, load);
  Cause cause{.part = part, .direction = direction, .price_nats = price_of(part.kind)};
  std::vector<double> harms;
  for (const Member& member : members) {
    if (member.harmed) {
      cause.ends.push_back(member.end);
      cause.level.weight += member.state.level.weight;
      cause.onset = cause.ends.size() == 1 ? member.state.onset : cause.onset;
      cause.timing = member.state.onset > 0 ? Timing::since : cause.timing;
      harms.push_back(member.state.level.harm);
    }
  }
  if (is_one_end(part.kind) ? harms.empty() : !is_most(harms.size(), members.size())) {
    return std::nullopt;
  }
  cause.level.harm = quantile_below(harms, 0.5);
  if (!is_one_end(part.kind) && direction == Direction::both && symptom.has_direction) {
    for (const EndIndex end : cause.ends) {
      harms.push_back(std::max(evidence_.state(end, Direction::tx, load).level.harm,
                               evidence_.state(end, Direction::rx, load).level.harm));
    }
  }
  std::ranges::sort(harms);
  const double most_harm =
      is_one_end(part.kind) ? most_harm_explained_at(part.set, cause) : most_harm_explained(harms, of_gpus);
  cause.harm_range = {harms.front(), harms.back()};
  cause.judged_ends = members.size();
  if (!is_one_end(part.kind)) {
    const auto price = price_as_group(part, members, harms.back() > symptom.stands_out_from(harms.front(), of_gpus));
    if (!price) {
      return std::nullopt;
    }
    cause.price_nats = *price;
  }
  cause.timing = load == Load::loaded_only ? Timing::under_load : cause.timing;
  cause.price_nats +=
      (cause.timing == Timing::steady ? 0 : timing_nats) +
      (direction == Direction::both && is_one_end(part.kind) && symptom.has_direction ? both_directions_nats : 0);
  ++visit_;
  for (const Member& member : members) {
    for (const SampleIndex index : member.harmed ? evidence_.samples_at(member.end) : std::span<const SampleIndex>()) {
      const Sample& seen = evidence_.sample(index);
      if (index < member.state.onset || (seen.isolated && load == Load::loaded_only) ||
          !evidence_.shows(seen, member.end, direction) || !is_first_visit(index)) {
        continue;
      }
      if (!evidence_.is_bad(seen)) {
        cause.evidence_nats -= std::min(most_misfit_nats, symptom.contrast(seen.level(), member.state.level));
      } else if (seen.harm <= most_harm) {
        cause.evidence_nats +=
            unexplained(index) - burst_nats(seen, std::max(member.state.level.harm, cause.level.harm));
        cause.explained.push_back(index);
      }
    }
  }
  return cause;
}

std::vector<SampleIndex> Fitter::samples_across(const Part& part, Direction direction) const {
  std::vector<SampleIndex> across;
  ++visit_;
  for (const EndIndex end : graph_.ends_of(part.set)) {
    for (const SampleIndex index : evidence_.samples_at(end)) {
      if (is_first_visit(index) && evidence_.crosses(evidence_.sample(index), part, direction)) {
        across.push_back(index);
      }
    }
  }
  return across;
}

std::optional<Cause> Fitter::fit_routes(const Part& part, Direction direction, const Unexplained& unexplained) const {
  Cause cause{.part = part, .direction = direction, .timing = Timing::at_times};
  std::size_t hits = 0;
  std::size_t misses = 0;
  for (const SampleIndex index : samples_across(part, direction)) {
    const Sample& seen = evidence_.sample(index);
    if (seen.contention == Contention::observed) {
      continue;
    }
    if (!evidence_.is_gross(seen)) {
      ++cause.good_samples;
      misses += seen.mirrored ? 0 : 1;
    } else if (const double nats = unexplained(index); nats > 0) {
      // Each route is one draw, however often it is repeated. A part that is bad at times draws anew for each flow.
      hits += seen.mirrored || (is_stretch(part.kind) && evidence_.repeats_route(index)) ? 0 : 1;
      cause.evidence_nats += nats;
      cause.level.add(seen.level());
      cause.explained.push_back(index);
    }
  }
  // Within a leaf there is one route, so a pair that is bad only at times has a link that is.
  const bool has_one_route = part.kind == PartKind::link_pair && graph_.share_a_leaf(part.set, part.far_set);
  if (cause.explained.empty() || (misses == 0 ? !is_stretch(part.kind) : has_one_route)) {
    return std::nullopt;
  }
  hits = std::max<std::size_t>(hits, 1);
  cause.timing = misses == 0 ? Timing::steady : Timing::at_times;
  cause.hit_share = static_cast<double>(hits) / static_cast<double>(hits + misses);
  cause.evidence_nats -= cost_of_choosing(hits, hits + misses);
  cause.price_nats = price_of(part.kind) + (is_stretch(part.kind) ? 0 : at_times_nats) +
                     (direction == Direction::both && directions_of(part).size() > 1 ? both_directions_nats : 0);
  const auto ends = graph_.ends_of(part.set);
  if (part.kind == PartKind::divide) {
    cause.price_nats += cost_of_choosing(ends.size(), graph_.ends_of(graph_.rail_of(ends.front())).size());
  } else if (is_one_end(part.kind)) {
    cause.ends.push_back(part.set);
  }
  return cause;
}

}  // namespace fabric_probe
