// How well one traced hop explains the samples that cross it.

#include <algorithm>
#include <set>
#include <utility>

#include "diagnosis/model/fit.hpp"

namespace fabric_probe {

/// Where the flows that avoid the hop are as bad at either leaf, that leaf's uplinks are the cause.
bool Fitter::stands_out_from_its_alternatives(const Cause& cause) const {
  constexpr double least_ratio_at_own_leaf = 4;
  constexpr double least_ratio_at_far_leaf = 2;
  const HopIndex own = cause.part.hop;
  return std::ranges::all_of(evidence_.hops.hops_of(evidence_.sample(cause.explained.front())), [&](HopIndex hop) {
    const bool is_relevant = hop == own || !graph_.wiring().hops()[hop].is_through_a_switch();
    const auto control = is_relevant ? evidence_.hops.control_of(hop, own) : std::nullopt;
    return !control || (hop == own ? control->level.harm * least_ratio_at_own_leaf
                                   : control->typical_harm * least_ratio_at_far_leaf) < cause.level.harm;
  });
}

/// A cable harms every flow that keeps to it. Anything less means that the flows do not follow the traces, unless the
/// hop hides several cables.
std::optional<Cause> Fitter::fit_hop(const Part& part, const Unexplained& unexplained) const {
  constexpr double plain_contrast_nats = 4;
  const HopEvidence& hops = evidence_.hops;
  const SwitchHop& hop = graph_.wiring().hops()[part.hop];
  // A switch fails less often than one of its many cables.
  Cause cause{.part = part,
              .direction = Direction::tx,
              .price_nats = price_of(hop.is_through_a_switch() ? PartKind::leaf : part.kind)};
  std::set<std::pair<Route, std::uint32_t>> bad_routes;
  std::vector<SampleIndex> claimed;  // by causes that this one may yet overtake
  std::vector<Level> milder;
  Level on_several_routes;
  for (const SampleIndex index : hops.samples_across(part.hop)) {
    const Sample& seen = evidence_.sample(index);
    if (seen.contention == Contention::observed) {
      continue;
    }
    if (!evidence_.is_gross(seen)) {
      if (hops.has_one_route(seen)) {
        milder.push_back(seen.level());
      }
    } else if (const double nats = unexplained(index); nats > 0) {
      bad_routes.emplace(seen.route, seen.flow_label);
      cause.evidence_nats += nats;
      (hops.has_one_route(seen) ? cause.level : on_several_routes).add(seen.level());
      cause.explained.push_back(index);
    } else {
      claimed.push_back(index);
    }
  }
  if (cause.explained.empty()) {
    return std::nullopt;
  }
  cause.level = cause.level.weight > 0 ? cause.level : on_several_routes;
  const Level bad = cause.level;
  for (const Level& level : milder) {
    if (level.harm * 2 < bad.harm && evidence_.symptom.contrast(level, bad) > plain_contrast_nats) {
      ++cause.good_samples;
    } else {
      cause.level.add(level);
    }
  }
  const std::size_t hits = bad_routes.size();

  constexpr std::size_t usual_parallel_cables = 2;
  const bool hides_cables = !hop.is_through_a_switch() && !hop.is_one_cable() && hop.port_name.empty();
  const std::size_t most_good_for_each_bad = hides_cables ? 2 * std::max(hop.ways.size(), usual_parallel_cables) : 0;
  if (cause.good_samples > hits * most_good_for_each_bad || !stands_out_from_its_alternatives(cause)) {
    return std::nullopt;
  }
  cause.timing = cause.good_samples == 0 ? Timing::steady : Timing::at_times;
  cause.hit_share = static_cast<double>(hits) / static_cast<double>(hits + cause.good_samples);
  cause.evidence_nats -= cost_of_choosing(hits, hits + cause.good_samples);
  if (cause.explained.size() > 1) {
    cause.explained.insert(cause.explained.end(), claimed.begin(), claimed.end());
  }
  if (hits >= fewest_routes_for_a_hop) {
    add_untraced_flows(cause, unexplained);
  }
  return cause;
}

/// Some of its leaf's flows whose routes are unknown cross it too.
void Fitter::add_untraced_flows(Cause& cause, const Unexplained& unexplained) const {
  const SwitchHop& hop = graph_.wiring().hops()[cause.part.hop];
  ++visit_;
  for (const RouterIndex router : {hop.from, hop.to}) {
    for (const LinkIndex link : graph_.wiring().links_on(router)) {
      for (const SampleIndex index : evidence_.samples_at(link)) {
        const Sample& seen = evidence_.sample(index);
        if (is_first_visit(index) && evidence_.is_gross(seen) && unexplained(index) > 0 &&
            evidence_.hops.may_cross(seen, cause.part.hop)) {
          cause.explained.push_back(index);
        }
      }
    }
  }
}

}  // namespace fabric_probe
