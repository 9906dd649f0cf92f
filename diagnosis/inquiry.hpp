#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "diagnosis/baselines.hpp"
#include "diagnosis/blame.hpp"
#include "diagnosis/layout.hpp"
#include "record/link_evidence.hpp"
#include "record/run_record.hpp"
#include "support/index_lists.hpp"

namespace fabric_probe {

using FlowIndex = std::uint32_t;  // into RunRecord::flows

inline constexpr std::array both_roles{FlowRole::sender, FlowRole::receiver};

constexpr FlowRole opposite(FlowRole role) {
  return role == FlowRole::sender ? FlowRole::receiver : FlowRole::sender;
}
constexpr Direction direction_of(FlowRole role) {
  return role == FlowRole::sender ? Direction::tx : Direction::rx;
}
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

using LinkTest = std::function<bool(LinkIndex)>;

/// While a run goes on, a doubt waits for its retests. Once it is over, the doubt is reported.
enum class Retesting { possible, over };

/// The state that the stages of one diagnosis share. Each stage reads the flows that earlier ones left unexplained,
/// and adds findings, gaps and the retests that it still needs.
struct Inquiry {
  Inquiry(const RunRecord& run, Retesting retesting);

  const RunRecord& record;
  const Thresholds& limits;
  const Baseline* baseline = nullptr;         // only where it applies
  std::vector<LinkExpectation> expectations;  // by link; empty without one
  Layout layout;
  std::vector<LinkIndex> probed;
  std::vector<bool> node_lost;
  IndexLists flows_of;  // by link, in time order

  /// By link: a cause is known or being retested, so its flows say nothing about its partners.
  std::vector<bool> explained;
  /// By link: it fell short, too few samples say why, and no retest followed. It is not known to be good.
  std::vector<bool> uncleared;
  std::vector<Blame> blames;
  std::vector<Gap> gaps;
  std::vector<FlowPlan> retests;

  const FlowSample& flow(FlowIndex index) const { return record.flows[index]; }
  std::span<const LinkIndex> rail_of(LinkIndex link) const { return layout.rails[record.links[link].rail]; }
  bool is_explained(const FlowPlan& plan) const { return explained[plan.sender.link] || explained[plan.receiver.link]; }
  /// Its node still answers, so that it can be retested.
  bool is_reachable(LinkIndex link) const { return !node_lost[record.links[link].node]; }
  bool has_collided(const FlowSample& flow) const {
    return !is_retest(flow) && layout.on_different_leaves(flow.plan.sender.link, flow.plan.receiver.link) &&
           shows_congestion(flow);
  }
  void explain(std::span<const LinkIndex> links);

  /// Up to `count` unexplained links of the same rail that pass `is_good`: new to this link's retests, then near it.
  std::vector<LinkIndex> pick_partners(LinkIndex link, std::size_t count, const LinkTest& is_good);

  /// Asks for `count` flows between `end` and good partners' host memory. False where none can run.
  bool retest_with_partners(const FlowEndpoint& end, FlowRole role, std::size_t count, const LinkTest& is_good,
                            double duration_factor = 1);
  void retest_with(const FlowEndpoint& end, FlowRole role, LinkIndex partner, double duration_factor = 1);
  /// Asks for the same flow again, on the same path, with its neighbours quiet.
  void repeat_alone(const FlowPlan& plan, double duration_factor = 1);

 private:
  Retesting retesting_;
  std::vector<std::uint16_t> bookings_;  // by link: spreads the retests of many suspects over many partners
};

/// Up to `count` items, evenly spaced: the bounded sample by which a wide finding is confirmed.
template <typename Item>
std::vector<Item> spread_sample(const std::vector<Item>& items, std::size_t count) {
  std::vector<Item> sample;
  count = std::min(count, items.size());
  sample.reserve(count);
  for (std::size_t taken = 0; taken < count; ++taken) {
    sample.push_back(items[taken * items.size() / count]);
  }
  return sample;
}

}  // namespace fabric_probe
