#pragma once

#include <span>
#include <vector>

#include "diagnosis/baselines.hpp"
#include "diagnosis/blame.hpp"
#include "diagnosis/layout.hpp"
#include "diagnosis/model/symptom.hpp"
#include "record/run_record.hpp"
#include "support/index_lists.hpp"

namespace fabric_probe {

inline const FlowEndpoint& end_of(const FlowPlan& plan, FlowRole role) {
  return role == FlowRole::sender ? plan.sender : plan.receiver;
}
inline LinkIndex partner_in(const FlowPlan& plan, LinkIndex link) {
  return plan.sender.link == link ? plan.receiver.link : plan.sender.link;
}
inline bool is_retest(const FlowSample& flow) {
  return flow.plan.purpose == FlowPurpose::retest;
}
inline bool has_rate(const FlowSample& flow) {
  return !flow.failure && flow.measured.throughput && flow.measured.throughput->rate.value > 0;
}

/// A flow between two links, addressed as the job would address it.
bool crosses_the_fabric(const FlowSample& flow);
/// Such a flow, one way at a time with the run's own message size: its rate compares with others.
bool is_comparable(const FlowSample& flow);

/// The state that the stages of one diagnosis share.
struct Inquiry {
  explicit Inquiry(const RunRecord& run);
  Inquiry(const Inquiry&) = delete;  // the graph points at the wiring

  const RunRecord& record;
  const Thresholds& limits;
  const Baseline* baseline = nullptr;         // only where it applies
  std::vector<LinkExpectation> expectations;  // by link; empty without one
  Layout layout;
  Seconds surveyed_for;  // each flow
  Wiring wiring;
  PartGraph graph;
  std::vector<LinkIndex> probed;
  /// There is no map, and latency shows that neighbours by name are seldom on one leaf.
  bool names_hide_leaves = false;
  bool can_repeat_routes;  // by a flow's label, or on InfiniBand by its ends
  std::vector<bool> node_lost;
  IndexLists flows_of;  // by link, in time order

  /// By end: a cause is known or being retested, so its flows say nothing about its partners or about later symptoms.
  std::vector<bool> set_aside;
  /// By link: it measured bad, and was neither blamed nor cleared.
  std::vector<bool> uncleared;
  /// By flow: it had a rate, and no symptom found it bad. Kept only where routes are known.
  std::vector<bool> measured_good;
  std::vector<Blame> blames;
  std::vector<Gap> gaps;
  std::vector<FlowPlan> retests;
  std::vector<HopIndex> hops_to_trace;

  const FlowSample& flow(FlowIndex index) const { return record.flows[index]; }
  std::span<const LinkIndex> rail_of(LinkIndex link) const { return layout.rails[record.links[link].rail]; }
  /// Its rate compares with the survey's. That of a screening flow which proved too noisy does not.
  bool compares_with_survey(const FlowSample& flow) const {
    return is_comparable(flow) && (flow.plan.purpose != FlowPurpose::survey || flow.plan.duration >= surveyed_for);
  }
  bool is_imported() const { return record.header.source == Source::imported; }
  /// Its node still answers, so that it can be retested.
  bool is_reachable(LinkIndex link) const { return !node_lost[record.links[link].node]; }
  void set_aside_ends(std::span<const EndIndex> ends);

  /// The flow as a sample with no harm yet. Absent where one of its ends is set aside.
  std::optional<Sample> sample_of(FlowIndex index) const;

 private:
  void add_software_groups();
  void infer_nearness();
  Contention contention_of(const FlowSample& flow) const;
  Nearness nearness_of(const FlowSample& flow) const;

  double usual_congestion_per_packet_ = 0;
  Micros near_latency_{0};  // below this, a host-memory flow seems to cross only one switch
  Micros far_latency_ = Micros::max();
};

}  // namespace fabric_probe
