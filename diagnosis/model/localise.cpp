#include "diagnosis/model/localise.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "diagnosis/model/population.hpp"
#include "diagnosis/model/retests.hpp"
#include "record/thresholds.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

/// A suspect must stand out by this part of `confirm_sigmas`, and so must the retests of a confirmed cause by
/// themselves.
constexpr double suspect_share_of_sigmas = 0.75;
/// A level this close to the tolerance could be on either side of it.
constexpr double close_call_sigmas = 2.5;
/// From this many ends on, their spread averages out.
constexpr std::size_t large_group_ends = 8;
constexpr std::size_t most_retests_of_a_host = 20;
constexpr std::size_t most_retests_of_a_hop = 12;
constexpr std::size_t most_retests_of_other_parts = 8;

/// A link that is bad half the time passes this many in a row once in 64.
constexpr std::size_t good_retests_of_an_unsteady_link = 6;
constexpr std::size_t most_repeats_of_a_flow = 4;
/// Two queue pairs on new routes miss one bad uplink of four this many times in a row once in ten.
constexpr std::size_t good_retests_on_new_routes = 4;
constexpr std::size_t most_quiet_flows_repeated = 12;
/// A collision can hide a bad route, and only a nightly run has the time to look under many.
constexpr std::size_t most_collisions_repeated = 128;
constexpr std::size_t most_collisions_repeated_if_urgent = 4;
/// Under this surprise, a bad sample is one that healthy parts give all the time.
constexpr double commonplace_nats = 2;

/// No sample counts for more than about four sigmas, so a bar beyond the default could never be met. A higher setting
/// acts through the tolerances.
double nats_of(double confirm_sigmas, double share) {
  const double sigmas = std::min(confirm_sigmas, Thresholds{}.confirm_sigmas) * share;
  return sigmas * sigmas / 2;
}

class Localiser {
 public:
  Localiser(PartGraph& graph, const Symptom& symptom, const Situation& situation)
      : graph_(graph),
        symptom_(symptom),
        situation_(situation),
        evidence_(graph, symptom, situation.is_live()),
        least_harm_(least_harm_by_end(evidence_)),
        suspect_nats_(nats_of(situation.confirm_sigmas, suspect_share_of_sigmas)) {
    for (SampleIndex index = 0; index < symptom.samples.size(); ++index) {
      if (symptom.samples[index].isolated) {
        retests_.push_back(index);
      }
    }
  }

  Localisation run() {
    found_.causes = choose_causes(graph_, evidence_, situation_.rails);
    std::erase_if(found_.causes, [](const Cause& cause) { return cause.support.empty(); });
    fold_population(graph_, evidence_, least_harm_, found_.causes);
    if (!situation_.is_live()) {
      split_off_common_ends(evidence_, found_.causes);
    }
    std::ranges::stable_sort(found_.causes, std::greater{}, [](const Cause& cause) { return cause.level.harm; });
    const Separator separator(evidence_, situation_, found_.causes);
    RetestPlanner planner(evidence_, situation_, separator);
    for (Cause& cause : found_.causes) {
      judge(cause, separator, planner);
    }
    clear_ends(planner);
    repeat_unexplained_flows(planner);
    found_.retests = planner.take();
    suspect_routes_of_recurring_loss();
    if (graph_.link_count() > 0) {
      found_.least_link_harm =
          median({least_harm_.begin(), least_harm_.begin() + static_cast<std::ptrdiff_t>(graph_.link_count())});
    }
    return std::move(found_);
  }

 private:
  double tolerance_of(const Cause& cause) const {
    if (cause.timing == Timing::at_times || is_stretch(cause.part.kind)) {
      return symptom_.route_tolerance;
    }
    if (is_one_end(cause.part.kind)) {
      return least_harm_[cause.part.set];
    }
    const Tolerance& tolerance = symptom_.tolerance(graph_.is_of_gpus(cause.part));
    return is_in_a_host(cause.part.kind) || cause.ends.size() < large_group_ends ? tolerance.one : tolerance.group;
  }

  bool has_enough_events(const Level& level) const {
    constexpr double rounding = 0.01;  // of a count that was stored as a rate
    return symptom_.noise != Noise::counts || level.harm * level.weight + rounding >= symptom_.least_events;
  }

  bool is_within_noise(const Level& level, double tolerance) const {
    const double variance = symptom_.noise == Noise::counts ? tolerance : symptom_.scatter * symptom_.scatter;
    return std::abs(level.harm - tolerance) < close_call_sigmas * std::sqrt(variance / level.weight);
  }

  RetestLength length_to_show(double harm, double tolerance) const {
    const bool is_plain = symptom_.noise == Noise::counts ? harm * symptom_.usual_weight >= 2 * symptom_.least_events
                                                          : harm >= 2 * tolerance;
    return is_plain ? RetestLength::brief : RetestLength::full;
  }

  /// Counts the cause's retests, and returns the evidence in them.
  double weigh_retests(Cause& cause) const {
    const bool only_some = cause.timing == Timing::at_times || is_stretch(cause.part.kind);
    const auto harm_of = [&](SampleIndex index) { return evidence_.sample(index).harm; };
    const double least_own_harm = harm_of(std::ranges::min(cause.support, {}, harm_of));
    // Under a wider fault no retest is good, but one that is clearly milder than all of this cause's flows clears it.
    const auto is_good = [&](const Sample& seen) {
      return (only_some ? !evidence_.is_gross(seen) : !evidence_.is_bad(seen)) ||
             symptom_.stands_out_from(seen.harm, evidence_.uses_gpu(seen)) <= least_own_harm;
    };
    double nats = 0;
    for (const SampleIndex index :
         is_one_end(cause.part.kind) ? evidence_.samples_at(cause.part.set) : std::span(retests_)) {
      const Sample& seen = evidence_.sample(index);
      if (!seen.isolated || index < cause.onset || !evidence_.crosses(seen, cause.part, cause.direction)) {
        continue;
      }
      if (std::ranges::binary_search(cause.support, index)) {
        ++cause.bad_retests;
        nats += evidence_.surprise(index);
      } else if (is_good(seen)) {
        ++cause.good_retests;
      }
    }
    return only_some ? nats - cost_of_choosing(cause.bad_retests, cause.bad_retests + cause.good_retests) : nats;
  }

  /// In its own samples, leaving out those that a collision explains. One stall of a host slows its flows on every
  /// rail, so those of one round count as one.
  double quiet_evidence_nats(const Cause& cause) const {
    const bool may_be_stalls =
        situation_.is_live() && symptom_.noise == Noise::normal && symptom_.accidents == Accidents::measured;
    std::map<std::tuple<std::uint32_t, SetIndex, SetIndex>, double> counted;  // by round and nodes
    double nats = 0;
    for (const SampleIndex index : cause.support) {
      const Sample& seen = evidence_.sample(index);
      const auto node_at = [&](FlowRole role) {
        return cause.part.kind == PartKind::node ? cause.part.set : graph_.node_of(seen.route.end(role));
      };
      const double surprise = seen.contention == Contention::observed ? 0 : evidence_.surprise(index);
      double& shared = counted[{seen.round, node_at(FlowRole::sender), node_at(FlowRole::receiver)}];
      nats += may_be_stalls ? std::max(surprise - shared, 0.0) : surprise;
      shared = std::max(shared, surprise);
    }
    return std::min(nats, cause.timing == Timing::at_times ? cause.gain_nats() : nats);
  }

  /// Collisions slow so many flows that slowness cannot be followed up on routes that do not repeat.
  std::size_t good_retests_to_clear_a_route() const {
    const bool may_be_collision = symptom_.noise == Noise::normal && symptom_.accidents == Accidents::measured;
    return situation_.can_repeat_routes || may_be_collision ? 1 : good_retests_on_new_routes;
  }

  /// Harm that no retest shows again was an accident, unless it was too common on this part for that. Slowness that
  /// needs load is a collision however common.
  bool is_dismissed(const Cause& cause) const {
    const bool may_be_load =
        symptom_.noise == Noise::normal && symptom_.accidents == Accidents::measured && !is_one_end(cause.part.kind);
    const bool comes_and_goes = cause.timing == Timing::at_times && cause.gain_nats() >= suspect_nats_ && !may_be_load;
    const std::size_t needed = is_one_end(cause.part.kind) && cause.timing == Timing::at_times
                                   ? good_retests_of_an_unsteady_link
                                   : 2 * (is_stretch(cause.part.kind) ? good_retests_to_clear_a_route() : 1);
    return cause.bad_retests == 0 && cause.good_retests >= needed && !comes_and_goes &&
           symptom_.accidents != Accidents::never;
  }

  void judge(Cause& cause, const Separator& separator, RetestPlanner& planner) {
    // Every stray burst of errors has its route retested, and among so many a few meet further bursts by chance.
    const bool may_be_bursts = symptom_.noise == Noise::counts && is_stretch(cause.part.kind);
    const double needed_nats = may_be_bursts ? nats_of(situation_.confirm_sigmas, 1) : suspect_nats_;
    const bool repeats = weigh_retests(cause) >= needed_nats && cause.bad_retests > 0;
    const std::size_t tests = cause.bad_retests + cause.good_retests;
    const bool in_a_host = is_in_a_host(cause.part.kind);
    const double tolerance = tolerance_of(cause);
    // Among thousands of parts a few look bad by noise alone, which the first brief retests undo.
    const bool may_be_noise = symptom_.noise == Noise::normal && tests == 0;
    planner.set_length(may_be_noise ? RetestLength::brief : length_to_show(cause.level.harm, tolerance));
    const bool is_close_call = situation_.is_live() && in_a_host && tests < retests_near_the_tolerance &&
                               is_within_noise(cause.level, tolerance);
    if (cause.level.harm < tolerance) {
      cause.certainty = Certainty::minor;
      if (is_close_call) {
        planner.test(cause, 2, {});
      }
      return;
    }
    if (is_dismissed(cause)) {
      cause.certainty = Certainty::dismissed;
      return;
    }
    const Separation separation = separator.separate(cause);
    cause.placement = separation.placement;
    if (separation.needs_traces && cause.bad_retests > 0) {
      found_.hops_to_trace.push_back(cause.part.hop);
    }
    const double nats = quiet_evidence_nats(cause);
    const bool enough = has_enough_events(cause.level) && cause.timing != Timing::under_load && !separation.is_in_doubt;
    // A part that is good at times gives its owner nothing to show, so it stays a suspect.
    const bool can_confirm = cause.timing != Timing::at_times || !in_a_host || symptom_.accidents == Accidents::never;
    const bool is_sure = enough && repeats && (!in_a_host || nats >= nats_of(situation_.confirm_sigmas, 1));
    const bool has_no_good_sample =
        !situation_.is_live() && is_one_end(cause.part.kind) && cause.timing == Timing::steady;
    if (is_sure && can_confirm && separation.is_enough) {
      cause.certainty = Certainty::confirmed;
    } else if (enough && (nats >= suspect_nats_ || has_no_good_sample || symptom_.accidents == Accidents::never)) {
      cause.certainty = Certainty::suspected;
    }
    const std::size_t spent = is_one_end(cause.part.kind) ? planner.retests_at(cause.part.set) : tests;
    const bool seeks_mates =
        situation_.must_seek_leaf_mates && !separation.partners_to_meet.empty() && cause.timing != Timing::at_times;
    if (situation_.is_live() &&
        (seeks_mates || spent < (in_a_host                          ? most_retests_of_a_host
                                 : cause.part.kind == PartKind::hop ? most_retests_of_a_hop
                                                                    : most_retests_of_other_parts))) {
      const bool is_shown =
          can_confirm ? is_sure && !is_close_call : cause.is_reported() && tests > 0 && cause.blames_a_host();
      const std::size_t at_once = symptom_.accidents == Accidents::measured && (tests == 0 || !can_confirm) ? 2 : 1;
      planner.test(cause, is_shown ? 0 : at_once, separation);
    }
  }

  /// By end, then FlowRole: a cause speaks for it, or for its link.
  std::vector<std::array<bool, 2>> ends_with_a_cause() const {
    std::vector<std::array<bool, 2>> covered(graph_.end_count());
    for (const Cause& cause : found_.causes) {
      for (const EndIndex end : cause.ends) {
        covered[end][0] = covered[end][0] || cause.direction != Direction::rx;
        covered[end][1] = covered[end][1] || cause.direction != Direction::tx;
      }
      for (const Part& rival : cause.placement == Placement::tied && cause.is_reported() ? std::span(cause.rivals)
                                                                                         : std::span<const Part>()) {
        for (const EndIndex end : is_in_a_host(rival.kind) ? graph_.ends_of(rival.set) : std::span<const EndIndex>()) {
          covered[end] = {true, true};
        }
      }
    }
    return covered;
  }

  bool is_in_doubt(EndIndex end, FlowRole role) const {
    const EndState state = evidence_.state(end, direction_of(role));
    const auto is_commonplace = [&](SampleIndex index) {
      const Sample& seen = evidence_.sample(index);
      return seen.contention == Contention::none && evidence_.shows(seen, end, direction_of(role)) &&
             evidence_.is_bad(seen) && evidence_.surprise(index) < commonplace_nats;
    };
    return state.steady_harm >= least_harm_[end] && has_enough_events(state.level) &&
           std::ranges::none_of(evidence_.samples_at(end), is_commonplace);
  }

  bool is_shown_elsewhere(EndIndex end) const {
    return !symptom_.shown_elsewhere.empty() && symptom_.shown_elsewhere[end];
  }

  /// An end whose every flow had a bad partner, or collided, is neither bad nor known to be good.
  void clear_ends(RetestPlanner& planner) {
    constexpr std::size_t most_retests = 4;
    const auto covered = ends_with_a_cause();
    std::set<EndIndex> uncleared;
    for (EndIndex end = 0; end < covered.size(); ++end) {
      for (std::size_t slot = 0; slot < both_roles.size(); ++slot) {
        const FlowRole role = both_roles.at(slot);
        if (covered[end].at(slot) || covered[graph_.link_of(end)].at(slot)) {
          continue;
        }
        const bool lacks_rate = !symptom_.capacity.empty() && !is_shown_elsewhere(end) &&
                                !evidence_.state(end, direction_of(role)).is_judged();
        const bool in_doubt = !lacks_rate && is_in_doubt(end, role);
        if (in_doubt && !evidence_.state(end, direction_of(role)).last_good) {
          uncleared.insert(end);
        }
        if ((lacks_rate || in_doubt) && situation_.is_live() && (symptom_.has_direction || slot == 0) &&
            planner.retests_at(end) < most_retests) {
          planner.set_length(
              lacks_rate ? RetestLength::brief
                         : length_to_show(evidence_.state(end, direction_of(role)).steady_harm, least_harm_[end]));
          planner.test_end(end, role);
        }
      }
    }
    for (const Cause& cause : found_.causes) {
      const bool is_unsettled = cause.certainty == Certainty::weak && cause.good_retests == 0;
      if (is_unsettled && cause.timing == Timing::steady && has_enough_events(cause.level)) {
        uncleared.insert(cause.ends.begin(), cause.ends.end());
      }
    }
    found_.uncleared.assign(uncleared.begin(), uncleared.end());
  }

  /// One bad flow between good ends proves nothing, but its route may be bad: the worst few run again.
  void repeat_unexplained_flows(RetestPlanner& planner) {
    std::vector<bool> explained(symptom_.samples.size());
    for (const Cause& cause : found_.causes) {
      // Good retests with other partners clear an end, and leave its bad flows to their routes.
      const bool is_cleared = cause.certainty == Certainty::dismissed && cause.timing != Timing::under_load &&
                              (!cause.ends.empty() || cause.part.kind == PartKind::hop);
      for (const SampleIndex index : cause.explained) {
        explained[index] = explained[index] || !is_cleared;
      }
    }
    for (SampleIndex index = 0; index < explained.size(); ++index) {
      const Sample& seen = evidence_.sample(index);
      if (!explained[index] && !seen.isolated && evidence_.is_bad(seen) && seen.harm >= symptom_.route_tolerance) {
        found_.accidents.push_back(index);
      }
    }
    if (!situation_.is_live()) {
      return;
    }
    const auto is_collision = [&](SampleIndex index) {
      return evidence_.sample(index).contention >= Contention::possible &&
             evidence_.surprise(index) < commonplace_nats * 2;
    };
    std::vector<SampleIndex> worst = found_.accidents;
    std::ranges::stable_sort(worst, std::greater{}, [&](SampleIndex index) { return evidence_.sample(index).harm; });
    std::size_t quiet = 0;
    std::size_t collisions = 0;
    std::set<SetIndex> taken;  // leaves and nodes, or without a map rails
    for (const SampleIndex index : worst) {
      // Retests that share one of those take turns, and each turn holds up the job.
      if (is_collision(index) && situation_.is_urgent) {
        if (collisions == most_collisions_repeated_if_urgent) {
          continue;
        }
        std::vector<SetIndex> needed;
        for (const EndIndex end : evidence_.sample(index).route.ends) {
          needed.push_back(graph_.node_of(end));
          needed.push_back(graph_.leaf_of(end) != no_set ? graph_.leaf_of(end) : graph_.rail_of(end));
        }
        if (std::ranges::any_of(needed, [&](SetIndex set) { return taken.contains(set); })) {
          continue;
        }
        taken.insert(needed.begin(), needed.end());
      }
      if (is_collision(index) ? collisions++ < most_collisions_repeated : quiet++ < most_quiet_flows_repeated) {
        repeat_until_good(index, planner);
      }
    }
  }

  /// In a small run one bad cable makes bursts of errors look commonplace, so that no part stands out. Plain loss that
  /// keeps coming back in isolation is still no accident, and is laid to the widest stretch that it crossed.
  void suspect_routes_of_recurring_loss() {
    constexpr std::size_t fewest_bad_retests = 3;
    std::set<SampleIndex> loose;
    for (const SampleIndex index : symptom_.noise == Noise::counts ? std::span(retests_) : std::span<SampleIndex>()) {
      const Sample& seen = evidence_.sample(index);
      if (evidence_.is_gross(seen) && seen.harm * seen.weight >= 2 * symptom_.least_events) {
        loose.insert(index);
      }
    }
    for (const Cause& cause : found_.causes) {
      if (!loose.empty() && (cause.is_reported() || cause.certainty == Certainty::minor)) {
        std::ranges::for_each(cause.explained, [&](SampleIndex index) { loose.erase(index); });
      }
    }
    std::map<Part, Cause> by_stretch;
    for (const SampleIndex index : loose) {
      if (const auto stretches = graph_.stretches_of(evidence_.sample(index).route); !stretches.empty()) {
        Cause& cause = by_stretch[std::ranges::max(stretches)];
        cause.level.add(evidence_.sample(index).level());
        cause.support.push_back(index);
      }
    }
    for (auto& [stretch, cause] : by_stretch) {
      if (cause.support.size() >= fewest_bad_retests) {
        cause.part = stretch;
        cause.timing = Timing::at_times;
        cause.explained = cause.support;
        cause.certainty = Certainty::suspected;
        weigh_retests(cause);
        cause.good_samples = cause.good_retests;
        found_.causes.push_back(std::move(cause));
      }
    }
  }

  void repeat_until_good(SampleIndex index, RetestPlanner& planner) {
    const Sample& seen = evidence_.sample(index);
    std::size_t bad = 0;
    std::size_t good_in_a_row = 0;
    for (const SampleIndex other : evidence_.samples_at(seen.route.ends[0])) {
      const Sample& retest = evidence_.sample(other);
      if (!retest.isolated || retest.route != seen.route || retest.flow_label != seen.flow_label) {
        continue;
      }
      if (evidence_.is_gross(retest)) {
        ++bad;
        good_in_a_row = 0;
      } else if (++good_in_a_row == good_retests_to_clear_a_route()) {
        found_.passed.insert(found_.passed.end(), {index, other});
        return;
      }
    }
    if (bad < most_repeats_of_a_flow) {
      planner.set_length(length_to_show(seen.harm, symptom_.links.one));
      planner.repeat(index);
    }
  }

  PartGraph& graph_;
  const Symptom& symptom_;
  const Situation& situation_;
  Evidence evidence_;
  std::vector<double> least_harm_;  // by end
  double suspect_nats_;
  std::vector<SampleIndex> retests_;
  Localisation found_;
};

}  // namespace

Localisation localise(PartGraph& graph, const Symptom& symptom, const Situation& situation) {
  return Localiser(graph, symptom, situation).run();
}

}  // namespace fabric_probe
