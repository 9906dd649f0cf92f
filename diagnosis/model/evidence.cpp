#include "diagnosis/model/evidence.hpp"

#include <algorithm>
#include <cmath>
#include <map>

namespace fabric_probe {
namespace {

/// Noise puts some samples of a fault that is at a tolerance a little below it.
constexpr double near_share = 0.8;

/// How often flows between healthy ends are bad all the same, by how bad.
class AccidentRate {
 public:
  explicit AccidentRate(double prior_chance) : prior_chance_(prior_chance) {}

  void add(double harm, bool is_bad) {
    ++flows_;
    if (is_bad) {
      harms_.push_back(harm);
    }
  }
  void finish() { std::ranges::sort(harms_); }

  double chance_of(double harm) const {
    constexpr double prior_flows = 20;
    const auto as_bad = static_cast<double>(harms_.end() - std::ranges::lower_bound(harms_, harm * near_share));
    return (as_bad + prior_chance_ * prior_flows) / (flows_ + prior_flows);
  }

 private:
  double prior_chance_;
  double flows_ = 0;
  std::vector<double> harms_;
};

}  // namespace

Evidence::Evidence(const PartGraph& part_graph, const Symptom& its_symptom, bool repeatable)
    : graph(part_graph),
      symptom(its_symptom),
      hops(part_graph, its_symptom),
      repeatable_(repeatable),
      samples_at_(graph.end_count(),
                  [&](const auto& file) {
                    for (SampleIndex index = 0; index < symptom.samples.size(); ++index) {
                      const auto [from, to] = sample(index).route.ends;
                      file(graph.link_of(from), index);
                      if (graph.link_of(to) != graph.link_of(from)) {
                        file(graph.link_of(to), index);
                      }
                      for (const EndIndex end : {from, to}) {
                        if (graph.is_gpu(end)) {
                          file(end, index);
                        }
                      }
                    }
                  }),
      states_(graph.end_count()),
      surprise_(symptom.samples.size()) {
  for (EndIndex end = 0; end < states_.size(); ++end) {
    auto& [sending, receiving] = states_[end];
    sending = measure(end, symptom.has_direction ? Direction::tx : Direction::both, Load::any);
    receiving = symptom.has_direction ? measure(end, Direction::rx, Load::any) : sending;
  }
  weigh_samples();
}

bool Evidence::is_gross(const Sample& seen) const {
  return is_bad(seen) && seen.harm >= symptom.route_tolerance * near_share;
}

bool Evidence::repeats_route(SampleIndex index) const {
  const Sample& seen = sample(index);
  return seen.mirrored ||
         (seen.isolated && seen.flow_label != 0 &&
          std::ranges::any_of(samples_at(seen.route.ends[0]), [&](SampleIndex other) {
            return other < index && sample(other).flow_label == seen.flow_label && sample(other).route == seen.route;
          }));
}

double Evidence::headroom(const Sample& seen, EndIndex end) const {
  const auto& capacity = symptom.capacity;
  const auto [from, to] = seen.route.ends;
  const std::size_t slot = graph.link_of(from) == graph.link_of(end) ? 0 : 1;
  return capacity.empty() ? 0 : capacity[end].at(slot) - std::min(capacity[from][0], capacity[to][1]);
}

bool Evidence::is_as_fast(EndIndex partner, EndIndex end) const {
  return symptom.capacity.empty() ||
         std::ranges::min(symptom.capacity[end]) - std::ranges::min(symptom.capacity[partner]) <
             noticeable_harm(graph.is_gpu(end));
}

bool Evidence::shows(const Sample& seen, EndIndex end, Direction direction) const {
  const bool is_at_end = std::ranges::any_of(both_roles, [&](FlowRole role) {
    const EndIndex own = seen.route.end(role);
    return includes(direction, role) && (own == end || graph.link_of(own) == end) &&
           (role == FlowRole::receiver || !seen.at_receiver);
  });
  return is_at_end && (graph.is_gpu(end) || !symptom.lies_in_gpus) &&
         (is_bad(seen) || headroom(seen, end) < noticeable_harm(graph.is_gpu(end)));
}

bool Evidence::crosses(const Sample& seen, const Part& part, Direction direction) const {
  if (part.kind == PartKind::hop) {
    return hops.crosses(seen, part.hop);
  }
  if (seen.at_receiver) {
    return !is_stretch(part.kind) && direction != Direction::tx && graph.crosses(seen.route, part, Direction::rx);
  }
  return graph.crosses(seen.route, part, direction);
}

EndIndex Evidence::partner_in(const Sample& seen, EndIndex end) const {
  const auto [from, to] = seen.route.ends;
  return graph.link_of(from) == graph.link_of(end) ? to : from;
}

EndState Evidence::measure(EndIndex end, Direction direction, Load load) const {
  EndState state;
  shown_.clear();
  levels_.clear();
  bool any_bad = false;
  for (const SampleIndex index : samples_at(end)) {
    const Sample& seen = sample(index);
    if (shows(seen, end, direction) && (load == Load::any || !seen.isolated)) {
      shown_.push_back(index);
      levels_.push_back({seen.harm + headroom(seen, end), seen.weight});
      any_bad = any_bad || is_bad(seen);
      state.last_good = is_bad(seen) ? state.last_good : index;
    }
  }
  if (shown_.empty()) {
    return state;
  }
  if (symptom.noise == Noise::counts && any_bad) {
    // Several clean flows with one partner can say together what none says alone.
    std::map<LinkIndex, Level> by_partner;
    for (const SampleIndex index : shown_) {
      by_partner[graph.link_of(partner_in(sample(index), end))].add(sample(index).level());
    }
    levels_.clear();
    for (const auto& [partner, level] : by_partner) {
      levels_.push_back(level);
    }
  }
  state.level = symptom.mildest(levels_);
  state.steady_harm = state.level.harm;
  if (any_bad && repeatable_ && state.last_good) {
    look_for_onset(end, shown_, state);
  }
  return state;
}

void Evidence::look_for_onset(EndIndex end, std::span<const SampleIndex> shown, EndState& state) const {
  const auto first = std::ranges::upper_bound(shown, *state.last_good);
  const auto with_another_partner = [&](SampleIndex index) {
    return graph.link_of(partner_in(sample(index), end)) != graph.link_of(partner_in(sample(*first), end));
  };
  const auto has_collided = [&](SampleIndex index) { return sample(index).contention == Contention::observed; };
  if (std::none_of(first, shown.end(), with_another_partner) || std::all_of(first, shown.end(), has_collided)) {
    return;
  }
  levels_.clear();
  std::for_each(first, shown.end(), [&](SampleIndex index) {
    levels_.push_back({sample(index).harm + headroom(sample(index), end), sample(index).weight});
  });
  const Level since = symptom.mildest(levels_);
  // The same harm before a good sample means that it comes and goes.
  const auto is_alike = [&](SampleIndex index) {
    const Sample& seen = sample(index);
    return !has_collided(index) && is_bad(seen) && seen.harm <= symptom.stands_out_from(since.harm, false) &&
           since.harm <= symptom.stands_out_from(seen.harm, false);
  };
  Level before;
  std::for_each(shown.begin(), first, [&](SampleIndex index) { before.add(sample(index).level()); });
  constexpr double least_change_nats = 12;
  const bool has_changed = !is_harmed(end, state) || symptom.contrast(before, since) > least_change_nats;
  if (has_changed && std::none_of(shown.begin(), first, is_alike)) {
    state.level = since;
    state.onset = *first;
  }
}

EndState Evidence::state(EndIndex end, Direction direction, Load load) const {
  const auto one_way = [&](Direction way) {
    const bool differs = load == Load::loaded_only && std::ranges::any_of(samples_at(end), [&](SampleIndex index) {
                           return sample(index).isolated;
                         });
    return differs ? measure(end, symptom.has_direction ? way : Direction::both, load)
                   : states_[end].at(way == Direction::rx ? 1 : 0);
  };
  if (direction != Direction::both || !symptom.has_direction) {
    return one_way(direction);
  }
  const EndState sending = one_way(Direction::tx);
  const EndState receiving = one_way(Direction::rx);
  if (!sending.is_judged() || !receiving.is_judged()) {
    return sending.is_judged() ? sending : receiving;
  }
  EndState both = sending.level.harm < receiving.level.harm ? sending : receiving;
  both.onset = std::min(sending.onset, receiving.onset);
  return both;
}

void Evidence::weigh_samples() {
  constexpr double rare_accident_nats = 12;
  constexpr double least_chance = 2e-4;  // no one sample of a noisy quantity proves more
  constexpr double quiet_prior_chance = 0.002;
  constexpr double collided_prior_chance = 0.3;
  constexpr double most_collided_chance = 0.5;
  // Bad routes count among the accidents too. Only retests can tell the two apart, so theirs is bounded.
  constexpr double most_isolated_chance = 0.03;

  std::array rates{AccidentRate(quiet_prior_chance), AccidentRate(quiet_prior_chance), AccidentRate(quiet_prior_chance),
                   AccidentRate(collided_prior_chance)};
  const auto rate_of = [&](Contention contention) -> AccidentRate& {
    return rates.at(static_cast<std::size_t>(contention));
  };
  for (const Sample& seen : symptom.samples) {
    const bool has_harmed_end = std::ranges::any_of(both_roles, [&](FlowRole role) {
      return is_harmed(seen.route.end(role), role) || is_harmed(graph.link_of(seen.route.end(role)), role);
    });
    if (!seen.isolated && !has_harmed_end) {
      rate_of(seen.contention).add(seen.harm, is_bad(seen));
    }
  }
  std::ranges::for_each(rates, &AccidentRate::finish);
  for (SampleIndex index = 0; index < surprise_.size(); ++index) {
    const Sample& seen = sample(index);
    if (!is_bad(seen)) {
      continue;
    }
    double chance = rate_of(seen.contention).chance_of(seen.harm);
    if (seen.isolated) {
      chance = std::min(
          std::max(chance, rate_of(seen.one_route ? Contention::avoided : Contention::possible).chance_of(seen.harm)),
          most_isolated_chance);
    } else if (seen.contention == Contention::observed) {
      chance = std::min(chance, most_collided_chance);
    } else if (!repeatable_ && seen.harm >= symptom.route_tolerance) {
      chance = 0;
    }
    chance = std::clamp(chance + symptom.chance_by_noise(seen, uses_gpu(seen)), least_chance, 1.0);
    surprise_[index] =
        static_cast<float>(symptom.accidents == Accidents::measured ? -std::log(chance) : rare_accident_nats);
  }
}

}  // namespace fabric_probe
