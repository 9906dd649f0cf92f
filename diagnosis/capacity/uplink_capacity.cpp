#include "diagnosis/capacity/uplink_capacity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "diagnosis/capacity/expected_capacity.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// Each way. Fewer say little about a leaf's uplinks together.
constexpr std::size_t fewest_loading_flows = 4;
/// Hashing all but never slows this many flows alike, so where it looks so, they share one pool of cables.
constexpr std::size_t fewest_evenly_slowed_flows = 12;
constexpr double even_share_ratio = 1.25;
constexpr double least_share_of_a_pool = 0.8;
/// What hashed flows keep after colliding again on each further cable of their routes.
constexpr double share_after_further_hops = 2.0 / 3;
/// Which flows collide depends on the job, so loaded rates compare only between jobs of about one size.
constexpr double comparable_job_ratio = 1.1;

struct ShortLeaf {
  std::uint32_t leaf = 0;
  ExpectedCapacity capacity;
  Gbps carried;
  Gbps expected;                      // of its busiest round, without collisions
  std::vector<std::uint32_t> rivals;  // short too, but only on flows that they share with it

  double share() const { return carried / expected; }
};

/// Finds the leaves that fall short of one set of expectations.
class CapacityTest {
 public:
  CapacityTest(const Inquiry& inquiry, const LeafLoads& loads, const MappedUplinks& uplinks,
               const std::vector<bool>& has_other_cause, std::vector<ExpectedCapacity> capacities)
      : inquiry_(inquiry),
        loads_(loads),
        uplinks_(uplinks),
        capacities_(std::move(capacities)),
        explained_(has_other_cause) {
    std::vector<ShortLeaf> suspects;
    for (std::uint32_t leaf = 0; leaf < loads.leaves.size(); ++leaf) {
      if (capacities_[leaf].rate.value > 0 && !explained_[leaf]) {
        if (const auto seen = look_at(leaf)) {
          ++judged_leaves;
          if (seen->is_short) {
            suspects.push_back({leaf, capacities_[leaf], seen->carried, seen->expected});
          }
        }
      }
    }
    // A narrow leaf slows its partners' flows too: the worst comes first, and its flows then say nothing of the others.
    std::ranges::stable_sort(suspects, {}, &ShortLeaf::share);
    for (ShortLeaf& suspect : suspects) {
      if (const auto seen = look_at(suspect.leaf); !seen) {
        add_as_rival(suspect.leaf);
      } else if (seen->is_short) {
        explained_[suspect.leaf] = true;
        short_leaves.push_back(std::move(suspect));
      }
    }
  }

  std::size_t judged_leaves = 0;
  std::vector<ShortLeaf> short_leaves;  // the worst first

 private:
  struct Seen {
    Gbps carried;
    Gbps expected;
    bool is_short = true;
  };

  std::uint32_t partner_leaf(FlowIndex flow, std::size_t way) const {
    const FlowPlan& plan = inquiry_.flow(flow).plan;
    return *inquiry_.layout.leaf[way == 0 ? plan.receiver.link : plan.sender.link];
  }

  /// What the far leaf's uplinks should leave to each flow.
  double share_left_by(std::uint32_t leaf, std::size_t way) const {
    const UplinkLoad& load = loads_.leaves[leaf].ways[way];
    return std::min(1.0, std::max(capacities_[leaf].rate, load.carried) / load.offered);
  }

  bool is_slowed_evenly(const UplinkLoad& load) const {
    std::vector<double> shares;
    for (const FlowIndex index : load.flows) {
      const FlowSample& flow = inquiry_.flow(index);
      shares.push_back(flow.measured.throughput->rate / loads_.demand_of(flow.plan));
    }
    return shares.size() >= fewest_evenly_slowed_flows &&
           std::ranges::max(shares) <= even_share_ratio * std::ranges::min(shares);
  }

  double least_share_after_collisions(std::size_t flows, std::size_t cables) {
    const auto [known, is_new] = fewest_in_use_.try_emplace({flows, cables});
    if (is_new) {
      known->second = fewest_cables_in_use(flows, cables);
    }
    return share_after_further_hops * static_cast<double>(known->second) / static_cast<double>(std::min(flows, cables));
  }

  /// A leaf is short only if it is so both ways. Absent where too few of its flows can tell.
  std::optional<Seen> look_at(std::uint32_t leaf) {
    const auto& ways = loads_.leaves[leaf].ways;
    const bool is_pooled = is_slowed_evenly(ways[0]) && is_slowed_evenly(ways[1]);
    Seen seen;
    for (const std::size_t way : {0, 1}) {
      std::size_t flows = 0;
      Gbps expected;
      for (const FlowIndex index : ways[way].flows) {
        const FlowPlan& plan = inquiry_.flow(index).plan;
        const std::uint32_t partner = partner_leaf(index, way);
        if (!explained_[partner] && !uplinks_.are_far_apart(leaf, partner) && !inquiry_.set_aside[plan.sender.link] &&
            !inquiry_.set_aside[plan.receiver.link]) {
          ++flows;
          expected.value += loads_.demand_of(plan).value * share_left_by(partner, 1 - way);
        }
      }
      if (flows < fewest_loading_flows) {
        return std::nullopt;
      }
      expected = std::min(expected, capacities_[leaf].rate);
      const double least_share =
          is_pooled ? least_share_of_a_pool : least_share_after_collisions(flows, capacities_[leaf].cables);
      seen = {std::max(seen.carried, ways[way].most_carried), std::max(seen.expected, expected),
              seen.is_short && ways[way].most_carried < expected * least_share};
    }
    return seen;
  }

  void add_as_rival(std::uint32_t leaf) {
    const std::vector<FlowIndex>& flows = loads_.leaves[leaf].ways[0].flows;
    const auto shared_flows = [&](const ShortLeaf& other) {
      return std::ranges::count(flows, other.leaf, [&](FlowIndex flow) { return partner_leaf(flow, 0); });
    };
    std::ranges::max_element(short_leaves, {}, shared_flows)->rivals.push_back(leaf);
  }

  const Inquiry& inquiry_;
  const LeafLoads& loads_;
  const MappedUplinks& uplinks_;
  std::vector<ExpectedCapacity> capacities_;
  std::vector<bool> explained_;  // by leaf
  std::map<std::pair<std::size_t, std::size_t>, std::size_t> fewest_in_use_;
};

/// By leaf: a fault beyond the hosts' cables has been found on some of its flows.
std::vector<bool> leaves_with_another_cause(const Inquiry& inquiry, const FlowDiagnosis& flows) {
  std::vector<bool> touched(inquiry.layout.leaf_count);
  for (const FlowCause& found : flows.causes) {
    if (!found.cause.is_reported() || found.cause.blames_a_host()) {
      continue;
    }
    for (const FlowIndex index : found.flows) {
      for (const LinkIndex link : {inquiry.flow(index).plan.sender.link, inquiry.flow(index).plan.receiver.link}) {
        if (const auto leaf = inquiry.layout.leaf[link]) {
          touched[*leaf] = true;
        }
      }
    }
  }
  return touched;
}

/// "1/32", or "62%".
std::string share_in_words(double share) {
  return share < 0.1 ? fmt::format("1/{:.0f}", 1 / share) : percent(share, 0);
}

std::string yardstick_in_words(const Inquiry& inquiry, const ExpectedCapacity& capacity) {
  switch (capacity.source) {
    case CapacitySource::flag:
      return fmt::format("what --expect-oversubscription {:g} asks for", *inquiry.limits.expected_oversubscription);
    case CapacitySource::map:
      return fmt::format("what the map's {} should", count_of(capacity.cables, "uplink"));
    case CapacitySource::baseline:
      return "what they carried in the baseline";
    case CapacitySource::like_leaves:
      return "what like leaves carry";
    default:
      return "what the hosts can send";
  }
}

Blame describe_short_leaves(const Inquiry& inquiry, const LeafLoads& loads, std::span<const ShortLeaf> leaves,
                            std::size_t judged_leaves, Severity severity) {
  std::vector<std::string> names;
  for (const ShortLeaf& each : leaves) {
    names.push_back(loads.leaves[each.leaf].name);
    for (const std::uint32_t rival : each.rivals) {
      names.push_back(loads.leaves[rival].name);
    }
  }
  const bool is_widespread = leaves.size() > 1 || severity == Severity::note;
  Finding finding{.code = FindingCode::congested,
                  .scope = is_widespread ? Scope::fabric : Scope::network_switch,
                  .cause_class = CauseClass::congestion,
                  .severity = severity};
  std::string subject = names.size() == judged_leaves && leaves.size() > 1 ? "each leaf" : list_some(names);
  if (!is_widespread && names.size() == 1) {
    finding.part = names.front();
  } else if (!is_widespread) {
    subject = "one or more of " + subject;
    finding.candidates = names;
  }
  const ShortLeaf& typical = leaves[leaves.size() / 2];
  finding.summary = fmt::format("Under load, the uplinks of {} together carry {} of {}", subject,
                                share_in_words(typical.share()), yardstick_in_words(inquiry, typical.capacity));
  constexpr std::size_t most_lines = 4;
  for (const ShortLeaf& each : leaves.first(std::min(leaves.size(), most_lines))) {
    const auto& ways = loads.leaves[each.leaf].ways;
    finding.evidence.push_back(fmt::format("{}: {} flows up and {} down reached at most {} together, of {} expected",
                                           loads.leaves[each.leaf].name, ways[0].flows.size(), ways[1].flows.size(),
                                           to_text(each.carried), to_text(each.expected)));
  }
  finding.evidence.emplace_back("That is less than collisions between flows can explain");
  finding.next_step =
      severity == Severity::note
          ? "If the fabric is not built that way, look for uplinks that are down. Set --expect-oversubscription to "
            "have "
            "this checked."
          : "Look for uplinks that are down or trained low, routes that leave some unused, and other jobs' traffic. Do "
            "not drain a host.";
  return {std::move(finding)};
}

void report_short_leaves(Inquiry& inquiry, const LeafLoads& loads, const CapacityTest& test) {
  const std::span leaves(test.short_leaves);
  constexpr std::size_t most_named_singly = 2;
  if (leaves.size() > most_named_singly || (leaves.size() > 1 && 2 * leaves.size() >= test.judged_leaves)) {
    // Many leaves that lag their like may be a pod under a narrow core, and built that way.
    const bool has_only_peers = std::ranges::all_of(
        leaves, [](const ShortLeaf& each) { return each.capacity.source == CapacitySource::like_leaves; });
    inquiry.blames.push_back(describe_short_leaves(inquiry, loads, leaves, test.judged_leaves,
                                                   has_only_peers ? Severity::note : Severity::suspect));
    return;
  }
  for (std::size_t at = 0; at < leaves.size(); ++at) {
    inquiry.blames.push_back(
        describe_short_leaves(inquiry, loads, leaves.subspan(at, 1), test.judged_leaves, Severity::suspect));
  }
}

bool is_like_the_approved_job(const Inquiry& inquiry) {
  const double ratio = static_cast<double>(inquiry.probed.size()) / static_cast<double>(inquiry.baseline->links.size());
  return ratio * comparable_job_ratio >= 1 && ratio <= comparable_job_ratio;
}

}  // namespace

void judge_uplink_capacity(Inquiry& inquiry, FlowDiagnosis& flows) {
  for (Congestion& congestion : flows.congestion) {
    congestion.is_worse_than_approved = congestion.is_worse_than_approved && is_like_the_approved_job(inquiry);
  }
  std::size_t judged_leaves = 0;
  if (inquiry.layout.leaf_count > 1 && !inquiry.is_imported()) {
    const LeafLoads loads(inquiry.record, inquiry.layout);
    const MappedUplinks uplinks(inquiry.record, loads);
    const std::vector<bool> has_other_cause = leaves_with_another_cause(inquiry, flows);
    const std::size_t findings_before = inquiry.blames.size();
    const CapacityTest expected(inquiry, loads, uplinks, has_other_cause, expected_capacities(inquiry, loads, uplinks));
    judged_leaves = expected.judged_leaves;
    report_short_leaves(inquiry, loads, expected);
    if (expected.short_leaves.empty() && !inquiry.limits.expected_oversubscription) {
      const CapacityTest full(inquiry, loads, uplinks, has_other_cause,
                              capacities_for_hosts(loads, 1, CapacitySource::own_hosts));
      if (!full.short_leaves.empty()) {
        inquiry.blames.push_back(
            describe_short_leaves(inquiry, loads, full.short_leaves, full.judged_leaves, Severity::note));
      }
    }
    if (inquiry.blames.size() > findings_before) {
      const bool is_a_note = inquiry.blames.back().finding.severity == Severity::note;
      std::erase_if(flows.congestion, [&](const Congestion& congestion) {
        return congestion.symptom == SymptomKind::rate && !(is_a_note && congestion.is_worse_than_approved);
      });
    }
  }
  if (inquiry.limits.expected_oversubscription && judged_leaves == 0) {
    inquiry.gaps.push_back(
        {"the capacity of the uplinks",
         inquiry.layout.leaf_count == 0
             ? "--expect-oversubscription needs a fabric map, to know each host's leaf"
             : "no leaf sent and received four flows at once that only its uplinks could have slowed"});
  }
}

}  // namespace fabric_probe
