#include "diagnosis/symptoms/trials.hpp"

#include <algorithm>
#include <map>

#include "record/addressing.hpp"

namespace fabric_probe {
namespace {

/// A trial only has to get through, not to be timed.
constexpr Seconds trial_duration{0.05};

/// Routable entries other than the job's, the one that NCCL would pick by itself first.
std::vector<std::uint16_t> other_gid_indices(const PortInventory& port) {
  constexpr std::size_t most = 2;
  std::vector<std::uint16_t> indices;
  const auto add = [&](std::optional<int> index) {
    if (index && index != port.gid_index && std::ranges::count(indices, *index) == 0 && indices.size() < most) {
      indices.push_back(static_cast<std::uint16_t>(*index));
    }
  };
  add(choose_gid_index(port.link_layer, port.gids, {}));
  for (const GidEntry& entry : port.gids) {
    if (entry.type == GidType::roce_v2 && !is_link_local(entry.gid)) {
      add(entry.index);
    }
  }
  return indices;
}

struct Trials {
  bool were_run = false;
  std::optional<FlowIndex> passed;
};

Trials trials_from(const Inquiry& inquiry, LinkIndex link, FlowPurpose purpose) {
  Trials trials;
  for (const FlowIndex index : inquiry.flows_of[link]) {
    if (const FlowSample& flow = inquiry.flow(index); flow.plan.purpose == purpose && flow.plan.sender.link == link) {
      trials.were_run = true;
      trials.passed = trials.passed || flow.failure ? trials.passed : index;
    }
  }
  return trials;
}

/// The nearest link of the same rail that is not set aside, or else any.
std::optional<LinkIndex> trial_partner(const Inquiry& inquiry, LinkIndex link) {
  std::optional<LinkIndex> best;
  const auto rank = [&](LinkIndex other) {
    return std::pair(bool{inquiry.set_aside[other]},
                     std::abs(std::int64_t{inquiry.layout.position[other]} - inquiry.layout.position[link]));
  };
  for (const LinkIndex other : inquiry.rail_of(link)) {
    if (other != link && inquiry.is_reachable(other) && (!best || rank(other) < rank(*best))) {
      best = other;
    }
  }
  return inquiry.is_reachable(link) ? best : std::nullopt;
}

void ask_for_gid_trials(Inquiry& inquiry, LinkIndex link, bool either_end) {
  const auto own = other_gid_indices(inquiry.record.port_of(link));
  const auto partner = own.empty() ? std::nullopt : trial_partner(inquiry, link);
  if (!partner) {
    return;
  }
  // A partner that is cut off too has the same wrong index, or none.
  const auto theirs = inquiry.set_aside[*partner] || either_end ? other_gid_indices(inquiry.record.port_of(*partner))
                                                                : std::vector<std::uint16_t>{};
  FlowPlan plan{
      .sender = {link}, .receiver = {*partner}, .purpose = FlowPurpose::gid_trial, .duration = trial_duration};
  for (std::size_t at = 0; at < own.size(); ++at) {
    plan.sender.gid_index = own[at];
    plan.receiver.gid_index = at < theirs.size() ? std::optional(theirs[at]) : std::nullopt;
    inquiry.retests.push_back(plan);
    if (either_end && plan.receiver.gid_index) {
      inquiry.retests.push_back(plan);
      inquiry.retests.back().receiver.gid_index.reset();
    }
  }
}

void try_other_gids(Inquiry& inquiry, FlowCause& silent) {
  const bool either_end = silent.cause.placement == Placement::tied;
  const LinkIndex first = silent.cause.ends.front();
  const LinkIndex second = either_end ? partner_in(inquiry.flow(silent.flows.front()).plan, first)
                                      : silent.cause.ends[silent.cause.ends.size() / 2];
  for (const LinkIndex link : first == second ? std::vector{first} : std::vector{first, second}) {
    const Trials trials = trials_from(inquiry, link, FlowPurpose::gid_trial);
    if (!trials.were_run) {
      ask_for_gid_trials(inquiry, link, either_end);
    } else if (trials.passed) {
      silent.trials.push_back(*trials.passed);
    }
  }
  const auto was_refused = [&](FlowIndex index) { return inquiry.flow(index).failure->cause == FailureCause::bad_gid; };
  if (!silent.trials.empty() || std::ranges::any_of(silent.flows, was_refused)) {
    silent.symptom = SymptomKind::wrong_gid;
    silent.cause.certainty = Certainty::confirmed;
    // A trial that changed only this port's index has found the end at fault.
    const auto changed_only_its_own = [&](FlowIndex index) {
      const FlowPlan& plan = inquiry.flow(index).plan;
      return plan.sender.link == first && !plan.receiver.gid_index;
    };
    if (std::ranges::any_of(silent.trials, changed_only_its_own)) {
      silent.cause.placement = Placement::exact;
      silent.cause.rivals.clear();
    }
  }
}

/// The first of a node's silent causes takes in the others whose cables are swapped.
void try_other_rails(Inquiry& inquiry, std::span<FlowCause* const> causes) {
  constexpr std::size_t most_swapped = 4;  // more than this is a node-wide cause, and the trials would take too long
  std::vector<LinkIndex> silent;
  for (const FlowCause* found : causes) {
    silent.insert(silent.end(), found->cause.ends.begin(), found->cause.ends.end());
  }
  std::ranges::sort(silent);
  FlowCause swapped{
      .symptom = SymptomKind::wrong_rail, .cause = {.certainty = Certainty::confirmed}, .has_direction = false};
  for (const LinkIndex link : silent.size() <= most_swapped ? std::span(silent) : std::span<LinkIndex>()) {
    const Trials trials = trials_from(inquiry, link, FlowPurpose::rail_trial);
    for (const LinkIndex other : trials.were_run ? std::span<LinkIndex>() : std::span(silent)) {
      if (const auto partner = other != link ? trial_partner(inquiry, other) : std::nullopt) {
        inquiry.retests.push_back(
            {.sender = {link}, .receiver = {*partner}, .purpose = FlowPurpose::rail_trial, .duration = trial_duration});
      }
    }
    if (trials.passed) {
      swapped.cause.ends.push_back(link);
      swapped.trials.push_back(*trials.passed);
    }
  }
  const std::vector<EndIndex> links = swapped.cause.ends;
  for (FlowCause* found : causes) {
    if (std::ranges::any_of(found->cause.ends, [&](EndIndex end) { return std::ranges::count(links, end) > 0; })) {
      swapped.cause.part = links.size() > 1 ? Part{PartKind::node, inquiry.graph.node_of(links.front())}
                                            : inquiry.graph.part_of(links.front());
      swapped.flows = found->flows;
      *found = swapped;
      swapped.cause.certainty = Certainty::dismissed;
    }
  }
}

}  // namespace

void explain_silence(Inquiry& inquiry, std::vector<FlowCause>& causes) {
  std::map<SetIndex, std::vector<FlowCause*>> by_node;
  for (FlowCause& found : causes) {
    const Cause& cause = found.cause;
    if (found.symptom != SymptomKind::silence || cause.ends.empty() || cause.timing != Timing::steady ||
        inquiry.is_imported()) {
      continue;
    }
    if (inquiry.graph.is_gpu(cause.ends.front())) {
      found.symptom = cause.placement == Placement::exact ? SymptomKind::gpu_failure : found.symptom;
      continue;
    }
    try_other_gids(inquiry, found);
    if (found.symptom == SymptomKind::silence && is_in_a_host(cause.part.kind)) {
      by_node[inquiry.graph.node_of(cause.ends.front())].push_back(&found);
    }
  }
  // Where routes between the leaves are dead, a trial on another rail may only have drawn a live one.
  const bool has_dead_routes = std::ranges::any_of(causes, [](const FlowCause& found) {
    return found.symptom == SymptomKind::silence && found.cause.part.kind == PartKind::spines;
  });
  for (const auto& [node, of_node] : by_node) {
    if (!has_dead_routes) {
      try_other_rails(inquiry, of_node);
    }
  }
  std::erase_if(causes, [](const FlowCause& found) { return found.cause.certainty == Certainty::dismissed; });
}

}  // namespace fabric_probe
