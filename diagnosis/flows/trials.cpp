#include "diagnosis/flows/trials.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "diagnosis/wording.hpp"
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

std::vector<FlowIndex> trials_from(const Inquiry& inquiry, LinkIndex link, FlowPurpose purpose) {
  std::vector<FlowIndex> trials;
  for (const FlowIndex index : inquiry.flows_of[link]) {
    if (const FlowPlan& plan = inquiry.flow(index).plan; plan.purpose == purpose && plan.sender.link == link) {
      trials.push_back(index);
    }
  }
  return trials;
}

const FlowSample* first_passed(const Inquiry& inquiry, const std::vector<FlowIndex>& trials) {
  const auto passed = std::ranges::find_if(trials, [&](FlowIndex index) { return !inquiry.flow(index).failure; });
  return passed == trials.end() ? nullptr : &inquiry.flow(*passed);
}

void ask_for_gid_trials(Inquiry& inquiry, const LinkGroup& group, LinkIndex link, const LinkTest& is_partner) {
  const auto own = other_gid_indices(inquiry.record.port_of(link));
  const auto partners = own.empty() || !inquiry.is_reachable(link) ? std::vector<LinkIndex>{}
                                                                   : inquiry.pick_partners(link, 1, is_partner);
  if (partners.empty()) {
    return;
  }
  FlowPlan plan{
      .sender = {link}, .receiver = {partners.front()}, .purpose = FlowPurpose::gid_trial, .duration = trial_duration};
  // A partner that is cut off too has the same wrong index, or none.
  const bool partner_silent = std::ranges::count(group.links, partners.front()) > 0;
  const auto theirs =
      partner_silent ? other_gid_indices(inquiry.record.port_of(partners.front())) : std::vector<std::uint16_t>{};
  for (std::size_t at = 0; at < own.size(); ++at) {
    plan.sender.gid_index = own[at];
    plan.receiver.gid_index = at < theirs.size() ? std::optional(theirs[at]) : std::nullopt;
    inquiry.retests.push_back(plan);
    if (group.scope == Scope::path && plan.receiver.gid_index) {
      inquiry.retests.push_back(plan);
      inquiry.retests.back().receiver.gid_index.reset();
    }
  }
}

std::string name_gid(const PortInventory& port, std::optional<int> index) {
  const auto entry = std::ranges::find(port.gids, index.value_or(-1), &GidEntry::index);
  if (entry == port.gids.end()) {
    return index ? fmt::format("index {} (empty)", *index) : "no index";
  }
  return fmt::format("index {} ({}, {})", entry->index, to_text(entry->gid), name_of(entry->type));
}

bool gid_was_refused(const Inquiry& inquiry, LinkIndex link) {
  return std::ranges::any_of(inquiry.flows_of[link], [&](FlowIndex index) {
    const FlowSample& flow = inquiry.flow(index);
    return crosses_the_fabric(flow) && flow.failure && flow.failure->cause == FailureCause::bad_gid &&
           end_of(flow.plan, flow.failure->seen_at).link == link;
  });
}

void ask_for_rail_trial(Inquiry& inquiry, LinkIndex link, LinkIndex other_silent, std::span<const LinkIndex> silent) {
  const auto partners =
      inquiry.pick_partners(other_silent, 1, [&](LinkIndex other) { return std::ranges::count(silent, other) == 0; });
  if (!partners.empty() && inquiry.is_reachable(link)) {
    inquiry.retests.push_back({.sender = {link},
                               .receiver = {partners.front()},
                               .purpose = FlowPurpose::rail_trial,
                               .duration = trial_duration});
  }
}

}  // namespace

bool try_other_gids(Inquiry& inquiry, const LinkGroup& group, const LinkTest& is_partner, Finding& finding) {
  const RunRecord& record = inquiry.record;
  const FlowSample* working = nullptr;
  std::optional<LinkIndex> refused;
  for (const LinkIndex link : spread_sample(group.links, 2)) {
    const auto trials = trials_from(inquiry, link, FlowPurpose::gid_trial);
    if (trials.empty()) {
      ask_for_gid_trials(inquiry, group, link, is_partner);
    }
    working = working != nullptr ? working : first_passed(inquiry, trials);
    refused = gid_was_refused(inquiry, link) ? link : refused;
  }
  if (working == nullptr && !refused) {
    return false;
  }
  const LinkIndex link = working != nullptr ? working->plan.sender.link : *refused;
  const PortInventory& port = record.port_of(link);
  const std::string subject = group.scope == Scope::path ? name_links(record, group.links) : name_group(record, group);
  finding.code = FindingCode::gid_mismatch;
  finding.cause_class = CauseClass::config;
  finding.severity = Severity::fault;
  finding.direction.reset();
  finding.evidence.insert(finding.evidence.begin(),
                          fmt::format("{} uses GID {}", record.link_id(link), name_gid(port, port.gid_index)));
  if (working == nullptr) {
    finding.summary = fmt::format("{} has no usable GID at the job's index", subject);
    finding.next_step = "Give the port's network interface an IP address, and unset NCCL_IB_GID_INDEX.";
    return true;
  }
  const int index = *working->plan.sender.gid_index;
  finding.summary = fmt::format("{} reaches no peer with the job's GID index; index {} works", subject, index);
  finding.evidence.insert(
      finding.evidence.begin() + 1,
      fmt::format("{} passed with GID {}", name_flow(record, working->plan), name_gid(port, index)));
  finding.next_step = fmt::format(
      "Unset NCCL_IB_GID_INDEX so that each port's entry is found at run time, or set it to {}. Indices differ between "
      "pods and move after a flap.",
      index);
  return true;
}

void try_other_rails(Inquiry& inquiry, const LinkGroup& group, std::span<const LinkIndex> silent, Blame& blame) {
  constexpr std::size_t most_swapped = 4;  // more than this is a node-wide cause, and the trials would take too long
  if (silent.size() < 2 || silent.size() > most_swapped) {
    return;
  }
  const RunRecord& record = inquiry.record;
  const auto in_group = [&](LinkIndex link) { return std::ranges::count(group.links, link) > 0; };
  std::vector<LinkIndex> swapped;
  std::vector<std::string> evidence;
  for (const LinkIndex link : silent) {
    const auto trials = trials_from(inquiry, link, FlowPurpose::rail_trial);
    for (const LinkIndex other : silent) {
      if (trials.empty() && other != link && in_group(link)) {
        ask_for_rail_trial(inquiry, link, other, silent);
      }
    }
    if (const FlowSample* passed = first_passed(inquiry, trials)) {
      const LinkIndex reached = passed->plan.receiver.link;
      swapped.push_back(link);
      evidence.push_back(fmt::format("{} belongs on rail {} and reaches none of it, but reaches {} on rail {}",
                                     record.link_id(link), record.links[link].rail, record.link_id(reached),
                                     record.links[reached].rail));
    }
  }
  if (!std::ranges::any_of(swapped, in_group)) {
    return;
  }
  const LinkGroup place{swapped.size() > 1 ? Scope::node : Scope::link, std::nullopt, swapped};
  blame = blame_group(place, FindingCode::miscabled, CauseClass::config, Severity::fault);
  if (in_group(swapped.front())) {
    blame.finding.summary =
        fmt::format("{} {} cabled to the wrong rail", name_links(record, swapped), swapped.size() > 1 ? "are" : "is");
    blame.finding.evidence = std::move(evidence);
    blame.finding.next_step = "Move each cable to the port of the rail that it reaches.";
  }
}

}  // namespace fabric_probe
