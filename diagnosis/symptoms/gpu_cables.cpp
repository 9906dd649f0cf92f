#include "diagnosis/symptoms/gpu_cables.hpp"

#include <algorithm>
#include <cmath>

namespace fabric_probe {
namespace {

/// Asks for the link's trial where it has not run. Absent until then, and where it failed.
std::optional<FlowIndex> gpu_trial_of(Inquiry& inquiry, LinkIndex link) {
  for (const FlowIndex index : inquiry.flows_of[link]) {
    if (is_gpu_trial(inquiry.flow(index).plan)) {
      return has_rate(inquiry.flow(index)) ? std::optional(index) : std::nullopt;
    }
  }
  const FlowEndpoint end{link, inquiry.layout.cable_gpu[link]};
  const auto is_asked_for = [&](const FlowPlan& plan) { return is_gpu_trial(plan) && plan.sender == end; };
  if (inquiry.is_reachable(link) && std::ranges::none_of(inquiry.retests, is_asked_for)) {
    inquiry.retests.push_back({.sender = end,
                               .receiver = end,
                               .purpose = FlowPurpose::loopback,
                               .duration = inquiry.record.header.settings.flow_duration});
  }
  return std::nullopt;
}

/// Of the same model, and on another node, so that the two trials can share a round.
std::optional<LinkIndex> control_for(const Inquiry& inquiry, LinkIndex link) {
  const RunRecord& record = inquiry.record;
  const auto found = std::ranges::find_if(inquiry.probed, [&](LinkIndex other) {
    return inquiry.layout.cable_gpu[other] && !inquiry.set_aside[other] && inquiry.is_reachable(other) &&
           record.links[other].node != record.links[link].node &&
           record.port_of(other).model == record.port_of(link).model;
  });
  return found == inquiry.probed.end() ? std::nullopt : std::optional(*found);
}

}  // namespace

void tell_gpu_paths_from_cables(Inquiry& inquiry, std::span<FlowCause> causes) {
  for (FlowCause& found : causes) {
    Cause& cause = found.cause;
    // A fault that comes and goes may spare its trial.
    if (cause.part.kind != PartKind::host_link || !cause.blames_a_host() || cause.timing == Timing::at_times) {
      continue;
    }
    const LinkIndex link = cause.part.set;
    const auto control = control_for(inquiry, link);
    const auto own_trial = control ? gpu_trial_of(inquiry, link) : std::nullopt;
    const auto control_trial = control ? gpu_trial_of(inquiry, *control) : std::nullopt;
    if (!own_trial || !control_trial) {
      continue;
    }
    const Gbps own = inquiry.flow(*own_trial).measured.throughput->rate;
    const Gbps healthy = inquiry.flow(*control_trial).measured.throughput->rate;
    const Gbps halfway = *found.rate * std::exp(cause.level.harm / 2);  // from its flows' rate to a healthy one
    if (own < halfway && healthy < halfway) {
      continue;  // loopback is too slow on this machine to tell
    }
    found.trials = {*own_trial, *control_trial};
    if (own < halfway) {
      const EndIndex gpu = *inquiry.graph.end_of({link, inquiry.layout.cable_gpu[link]});
      cause.part = inquiry.graph.part_of(gpu);
      cause.ends = {gpu};
    }
  }
}

}  // namespace fabric_probe
