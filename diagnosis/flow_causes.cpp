#include "diagnosis/flow_causes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "diagnosis/absorption.hpp"
#include "diagnosis/model/localise.hpp"
#include "diagnosis/phrases.hpp"
#include "diagnosis/symptoms/gpu_cables.hpp"
#include "diagnosis/symptoms/symptoms.hpp"
#include "diagnosis/symptoms/trials.hpp"

#include "support/text.hpp"

namespace fabric_probe {
namespace {

enum class Retesting { possible, pointless };

std::vector<FlowIndex> flows_behind(const Symptom& symptom, std::span<const SampleIndex> samples) {
  std::vector<FlowIndex> flows;
  for (const SampleIndex index : samples) {
    if (!symptom.samples[index].mirrored) {
      flows.push_back(symptom.samples[index].flow);
    }
  }
  return flows;
}

class FlowJudge {
 public:
  explicit FlowJudge(Inquiry& inquiry) : inquiry_(inquiry), graph_(inquiry.graph) {}

  FlowDiagnosis run() {
    judge_loss();
    judge(SymptomKind::partition, failure_symptom(inquiry_, SymptomKind::partition), Retesting::pointless);
    for (const SymptomKind kind :
         {SymptomKind::gpu_failure, SymptomKind::silence, SymptomKind::packet_size, SymptomKind::corruption}) {
      judge(kind, failure_symptom(inquiry_, kind));
    }
    explain_silence(inquiry_, found_.causes);
    judge_rates();
    judge_latency();
    judge(SymptomKind::loopback_rate, loopback_symptom(inquiry_));
    judge(SymptomKind::duplex_rate, duplex_symptom(inquiry_), Retesting::pointless);
    absorb_effects(inquiry_, found_.causes);
    return std::move(found_);
  }

 private:
  Situation situation(Retesting retesting) const {
    const bool is_live = retesting == Retesting::possible && !inquiry_.is_imported();

    return {.rails = is_live ? RailOrder(inquiry_.layout.rails) : RailOrder(),
            .positions = inquiry_.layout.position,
            .can_retest =
                [this](LinkIndex link) {
                  return inquiry_.is_reachable(link) && !inquiry_.set_aside[link] &&
                         (rate_flows_ == RateFlows::usual || inquiry_.layout.cable_gpu[link]) &&
                         inquiry_.layout.eligibility[link] == ProbeEligibility::probed;
                },
            .always_fails =
                [this](LinkIndex link) {
                  const auto flows = inquiry_.flows_of[link];
                  return !flows.empty() && std::ranges::all_of(flows, [this](FlowIndex index) {
                    return inquiry_.flow(index).failure.has_value();
                  });
                },
            .confirm_sigmas = inquiry_.limits.confirm_sigmas,
            .is_urgent = inquiry_.record.header.settings.profile != Profile::nightly,
            .must_seek_leaf_mates =
                inquiry_.names_hide_leaves && inquiry_.record.port_of(0).link_layer == LinkLayer::infiniband,
            .can_repeat_routes = inquiry_.can_repeat_routes};
  }

  FlowEndpoint endpoint_of(EndIndex end) const {
    return rate_flows_ == RateFlows::cable_gpus && !graph_.is_gpu(end)
               ? FlowEndpoint{end, inquiry_.layout.cable_gpu[end]}
               : graph_.endpoint(end);
  }

  void ask_for(std::span<const Retest> retests, double duration_factor) {
    const Seconds full = inquiry_.record.header.settings.flow_duration;
    for (const Retest& retest : retests) {
      const auto [from, to] = retest.route.ends;
      if (!inquiry_.set_aside[from] && !inquiry_.set_aside[to]) {
        inquiry_.retests.push_back(
            {.sender = endpoint_of(from),
             .receiver = endpoint_of(to),
             .purpose = FlowPurpose::retest,
             .duration = retest.length == RetestLength::full ? full * duration_factor : inquiry_.surveyed_for,
             .flow_label = retest.flow_label,
             .one_route = retest.one_route});
      }
    }
  }

  /// A node that is about to freeze or die is slow and silent first. Only harm that was its own from the start stands.
  bool is_of_a_dying_node(const Symptom& symptom, const Cause& cause) const {
    const auto has_lost_end = [&](SampleIndex index) {
      return std::ranges::any_of(symptom.samples[index].route.ends,
                                 [&](EndIndex end) { return !inquiry_.is_reachable(graph_.link_of(end)); });
    };
    return cause.certainty != Certainty::confirmed && symptom.accidents != Accidents::never &&
           (!cause.blames_a_host() || cause.timing != Timing::steady) &&
           std::ranges::all_of(cause.support, has_lost_end);
  }

  /// Loss all over a wide part is worth a note even within the tolerance, since a lossless fabric shows none.
  static bool is_worth_a_finding(const Symptom& symptom, const Cause& cause) {
    return cause.is_reported() ||
           (symptom.noise == Noise::counts && cause.certainty == Certainty::minor && cause.timing == Timing::steady &&
            !is_in_a_host(cause.part.kind) && !is_stretch(cause.part.kind));
  }

  /// Files what the localiser makes of a symptom, and sets aside the ends that it blames.
  Localisation judge(SymptomKind kind, const Symptom& symptom, Retesting retesting = Retesting::possible,
                     double duration_factor = 1) {
    if (symptom.samples.empty()) {
      return {};
    }
    Localisation found = localise(graph_, symptom, situation(retesting));
    ask_for(found.retests, duration_factor);
    inquiry_.hops_to_trace.insert(inquiry_.hops_to_trace.end(), found.hops_to_trace.begin(), found.hops_to_trace.end());
    note_good_flows(kind, symptom);

    for (const EndIndex end : found.uncleared) {
      inquiry_.uncleared[graph_.link_of(end)] = true;
    }
    for (const Cause& cause : found.causes) {
      const bool is_open = cause.is_reported() || cause.certainty == Certainty::weak;
      const bool is_dropped = is_of_a_dying_node(symptom, cause);
      if (is_worth_a_finding(symptom, cause) && !is_dropped) {
        found_.causes.push_back({kind, cause, flows_behind(symptom, cause.support), symptom.has_direction});
      }
      if (is_open && (is_dropped || (cause.placement == Placement::open && is_in_a_host(cause.part.kind) &&
                                     cause.timing != Timing::at_times))) {
        for (const EndIndex end : cause.ends) {
          inquiry_.uncleared[graph_.link_of(end)] = true;
        }
      }
      if (is_open && (is_in_a_host(cause.part.kind) || symptom.accidents != Accidents::measured)) {
        inquiry_.set_aside_ends(cause.ends);
      }
    }
    note_unsettled_routes(kind, found);
    return found;
  }

  /// Rates are judged after loss, and have a sample of every flow that could clear a cable.
  void note_good_flows(SymptomKind kind, const Symptom& symptom) {
    if (inquiry_.wiring.hops().empty() || (kind != SymptomKind::loss && kind != SymptomKind::rate)) {
      return;
    }
    inquiry_.measured_good.resize(inquiry_.record.flows.size());
    has_lost_packets_.resize(inquiry_.record.flows.size());
    for (const Sample& seen : symptom.samples) {
      const bool is_bad = seen.harm >= symptom.route_tolerance;
      if (kind == SymptomKind::loss) {
        has_lost_packets_[seen.flow] = is_bad;
      } else {
        inquiry_.measured_good[seen.flow] = !is_bad && !has_lost_packets_[seen.flow];
      }
    }
  }

  void note_unsettled_routes(SymptomKind kind, const Localisation& found) {
    std::size_t flows = found.passed.empty() && kind == SymptomKind::rate ? found.accidents.size() : 0;
    for (const Cause& cause : found.causes) {
      flows += cause.certainty == Certainty::weak && cause.ends.empty() && cause.good_retests == 0
                   ? cause.support.size()
                   : 0;
    }
    if (flows > 0) {
      inquiry_.gaps.push_back({count_of(flows, "bad sample") + " between good links",
                               "not settled by a retest, so an accident cannot be told from a bad route"});
    }
  }

  void note_congestion(SymptomKind kind, const Symptom& symptom, const Localisation& found) {
    const auto may_have_collided = [&](SampleIndex index) {
      const Contention contention = symptom.samples[index].contention;
      return kind == SymptomKind::rate ? contention >= Contention::possible : contention == Contention::observed;
    };
    Congestion congestion{.symptom = kind, .flows = symptom.samples.size()};
    std::vector<SampleIndex> examples;
    for (std::size_t at = 0; at < found.passed.size() && examples.empty(); at += 2) {
      if (may_have_collided(found.passed[at])) {
        examples = {found.passed[at], found.passed[at + 1]};
        congestion.bad_flows = std::ranges::count_if(found.accidents, may_have_collided);
      }
    }
    for (const Cause& cause : found.causes) {
      const bool is_load = cause.timing == Timing::under_load ||
                           (!is_in_a_host(cause.part.kind) && may_have_collided(cause.support.front()));
      if (cause.certainty == Certainty::dismissed && is_load && cause.level.harm >= symptom.route_tolerance) {
        const bool is_most = cause.timing == Timing::under_load && cause.support.size() > congestion.bad_flows;
        congestion.only_part = is_most ? std::optional(cause.part) : std::nullopt;
        congestion.bad_flows += cause.support.size();
        examples.push_back(cause.support.front());
      }
    }
    if (!examples.empty()) {
      const auto approved = inquiry_.baseline != nullptr ? inquiry_.baseline->loaded_share : std::nullopt;
      congestion.is_worse_than_approved =
          approved && found_.loaded_share &&
          1 - *found_.loaded_share / *approved > inquiry_.limits.congestion_growth_share;
      congestion.examples = flows_behind(symptom, examples);
      found_.congestion.push_back(std::move(congestion));
    }
  }

  void judge_loss() {
    const Symptom loss = loss_symptom(inquiry_);
    if (loss.samples.empty()) {
      return;
    }
    const Seconds full = inquiry_.record.header.settings.flow_duration;
    const double flows_in_a_full_one =
        inquiry_.surveyed_for > Seconds{0} ? std::max(full / inquiry_.surveyed_for, 1.0) : 1;
    // Few errors a flow mean a slow link or a low rate of loss: longer flows decide sooner than more of them.
    const bool has_few_errors = std::ranges::none_of(loss.samples, [&](const Sample& seen) {
      return !seen.isolated && seen.harm * seen.weight * flows_in_a_full_one >= 2 * loss.least_events;
    });
    const Localisation found = judge(SymptomKind::loss, loss, Retesting::possible, has_few_errors ? 2 : 1);
    note_congestion(SymptomKind::loss, loss, found);
    // A link's short flows count together. At the tolerance itself, half of all runs count fewer errors than it takes.
    const double packets = loss.usual_weight * std::min<double>(flows_in_a_full_one, survey_partners);
    found_.sensitivity.loss_per_packet = std::max(2 * found.least_link_harm, loss.least_events / packets);
  }

  /// Where host memory cannot fill a cable, the flows that can are judged first, and set the run's sensitivity.
  void judge_rates() {
    std::optional<double> least_cable_share;
    if (std::ranges::any_of(inquiry_.layout.cable_gpu, [](const auto& gpu) { return gpu.has_value(); })) {
      const std::size_t first = found_.causes.size();
      rate_flows_ = RateFlows::cable_gpus;
      judge_rate_flows();
      rate_flows_ = RateFlows::usual;
      tell_gpu_paths_from_cables(inquiry_, std::span(found_.causes).subspan(first));
      least_cable_share = found_.sensitivity.slow_share;
    }
    judge_rate_flows();
    if (least_cable_share) {
      found_.sensitivity.slow_share = found_.sensitivity.gpu_slow_share = least_cable_share;
    }
  }

  void judge_rate_flows() {
    const Rates rates = rate_symptom(inquiry_, found_.causes, rate_flows_);
    const std::size_t first = found_.causes.size();
    const Localisation found = judge(SymptomKind::rate, rates.symptom);
    for (FlowCause& slow : std::span(found_.causes).subspan(first)) {
      const Route& route = rates.symptom.samples[slow.cause.support.front()].route;
      const EndIndex end =
          slow.cause.ends.empty() ? rates.slower_end_of(route) : slow.cause.ends[slow.cause.ends.size() / 2];
      const auto& capacity = rates.symptom.capacity[end];
      slow.rate = Gbps{std::exp(capacity.at(slow.cause.direction == Direction::rx ? 1 : 0) - slow.cause.level.harm)};
      slow.reference = rates.reference_of(end, slow.cause.direction, is_in_a_host(slow.cause.part.kind));
      if (rate_flows_ == RateFlows::cable_gpus) {  // a gross fault would show from host memory again
        inquiry_.set_aside_ends(slow.cause.ends);
      }
    }
    found_.rate_scatter = rates.symptom.scatter;
    found_.loaded_share = loaded_share_of(rates.symptom, found);
    if (std::ranges::count(found_.congestion, SymptomKind::rate, &Congestion::symptom) == 0) {
      note_congestion(SymptomKind::rate, rates.symptom, found);
    }
    found_.sensitivity.slow_share = rates.least_found(found.least_link_harm, false);
    found_.sensitivity.gpu_slow_share = rates.least_found(rates.symptom.gpus.one, true);
  }

  /// The mean share of its expected rate that a host-memory flow reached under load, leaving aside what faults cost.
  std::optional<double> loaded_share_of(const Symptom& rates, const Localisation& found) const {
    std::vector<bool> has_fault(rates.samples.size());
    for (const Cause& cause : found.causes) {
      for (const SampleIndex index :
           cause.is_reported() ? std::span(cause.explained) : std::span<const SampleIndex>()) {
        has_fault[index] = true;
      }
    }
    Level share;
    for (SampleIndex index = 0; index < has_fault.size(); ++index) {
      if (const Sample& seen = rates.samples[index];
          !seen.isolated && !seen.one_route && !inquiry_.flow(seen.flow).plan.uses_gpu()) {
        share.add({has_fault[index] ? 1 : std::exp(-seen.harm), 1});
      }
    }
    return share.weight > 0 ? std::optional(std::min(share.harm, 1.0)) : std::nullopt;
  }

  void judge_latency() {
    const Latencies latencies = latency_symptom(inquiry_);
    const auto is_noticeable = [&](const Sample& seen) { return seen.harm >= latencies.symptom.links.one / 2; };
    if (std::ranges::none_of(latencies.symptom.samples, is_noticeable)) {
      return;
    }
    const std::size_t first = found_.causes.size();
    judge(SymptomKind::latency, latencies.symptom);
    for (FlowCause& late : std::span(found_.causes).subspan(first)) {
      late.usual_latency = latencies.usual[inquiry_.flow(late.flows.front()).plan.sender.link];
    }
  }

  Inquiry& inquiry_;
  PartGraph& graph_;
  FlowDiagnosis found_;
  std::vector<bool> has_lost_packets_;       // by flow
  RateFlows rate_flows_ = RateFlows::usual;  // those being judged
};

}  // namespace

FlowDiagnosis diagnose_flows(Inquiry& inquiry) {
  return FlowJudge(inquiry).run();
}

}  // namespace fabric_probe
