#include "diagnosis/wording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::string name_end(const RunRecord& record, const FlowEndpoint& end) {
  const std::string id = record.link_id(end.link);
  return end.gpu ? fmt::format("{} (GPU {})", id, to_text(record.node_of(end.link).gpus[*end.gpu].pci)) : id;
}

std::string moved_counters(std::string_view end, const std::optional<CounterSet>& changes) {
  std::string text;
  for (const CounterValue& value : changes.value_or(CounterSet{})) {
    if (!value.absent && value.count > 0 && sampled_per_flow(value.counter->kind)) {
      text += fmt::format("{} {} +{}", text.empty() ? fmt::format("; {}", end) : ",", value.counter->name, value.count);
    }
  }
  return text;
}

std::string describe_outcome(const FlowSample& flow) {
  if (const auto& failure = flow.failure) {
    return fmt::format("{} at {}{}", name_of(failure->cause), name_of(failure->stage),
                       failure->detail.empty() ? "" : " (" + failure->detail + ")");
  }
  return flow.measured.throughput ? to_text(flow.measured.throughput->rate) : "no rate";
}

}  // namespace

std::string percent(double share) {
  return fmt::format("{:.1f}%", share * 100);
}

std::string when_going(Direction direction) {
  return direction == Direction::tx   ? "when sending"
         : direction == Direction::rx ? "when receiving"
                                      : "in both directions";
}

std::string name_flow(const RunRecord& record, const FlowPlan& plan) {
  return name_end(record, plan.sender) + " -> " + name_end(record, plan.receiver);
}

std::string name_links(const RunRecord& record, std::span<const LinkIndex> links) {
  std::vector<std::string> ids;
  ids.reserve(links.size());
  for (const LinkIndex link : links) {
    ids.push_back(record.link_id(link));
  }
  return list_some(ids);
}

void add_flow_evidence(const Inquiry& inquiry, std::vector<FlowIndex> flows, Finding& finding) {
  constexpr std::size_t most_lines = 5;
  std::ranges::sort(flows, {}, [&](FlowIndex index) { return std::pair(!is_retest(inquiry.flow(index)), index); });
  flows.erase(std::unique(flows.begin(), flows.end()), flows.end());
  for (const FlowIndex index : std::span(flows).first(std::min(flows.size(), most_lines))) {
    const FlowSample& flow = inquiry.flow(index);
    const bool labelled = flow.plan.flow_label != 0 &&
                          inquiry.record.port_of(flow.plan.sender.link).link_layer == LinkLayer::ethernet &&
                          finding.scope == Scope::path;
    finding.evidence.push_back(fmt::format(
        "{}{}{}: {}{}{}", is_retest(flow) ? "retest " : "", name_flow(inquiry.record, flow.plan),
        labelled ? fmt::format(", flow label {}", flow.plan.flow_label) : "", describe_outcome(flow),
        moved_counters("sender", flow.sender_counters), moved_counters("receiver", flow.receiver_counters)));
  }
}

std::string hardware_next_step(const Inquiry& inquiry, const LinkGroup& group) {
  const RunRecord& record = inquiry.record;
  const LinkIndex first = group.links.front();
  switch (group.scope) {
    case Scope::fabric:
      return "No single cable explains this. Check what all nodes share: switch and subnet manager settings, flow "
             "control, adapter firmware settings, and the BIOS (IOMMU, power saving).";
    case Scope::rail:
      return "Check what this rail's links share: its switches and their settings, and this slot on every node. Do "
             "not drain a host.";
    case Scope::network_switch:
      return "Check the switch's logs, temperature, power supplies and port counters. Do not drain a host.";
    case Scope::node:
      return "Several cables rarely fail at once: check the node's memory, BIOS settings, cooling and other load, and "
             "keep it out of jobs until then.";
    case Scope::path:
      return "Check the switch ports and cables between these links. Do not drain a host for this alone.";
    default:
      break;
  }
  if (record.header.source == Source::imported) {
    return "Confirm it with `mpirun fabric-probe --per-link` on this host and three good ones.";
  }
  const auto& far_end = record.links[first].switch_port;
  return fmt::format(
      "Keep {} out of jobs. Clean and reseat this port's cable at both ends{}, then check with `--per-link --link "
      "{}`. If it persists, swap the cable, then the switch port.",
      record.node_of(first).host, far_end ? " (the far end is " + to_text(*far_end) + ")" : "", record.link_id(first));
}

void add_alternatives(const Inquiry& inquiry, const LinkGroup& group, Finding& finding) {
  const LinkIndex first = group.links.front();
  const auto& far_end = inquiry.record.links[first].switch_port;
  if (group.scope >= Scope::rail && inquiry.record.nodes.size() == 2) {
    finding.evidence.push_back(fmt::format("With two nodes, a fault of {} or of {} would look the same.",
                                           inquiry.record.nodes[0].host, inquiry.record.nodes[1].host));
  }
  if (!far_end || group.scope == Scope::node) {
    return;
  }
  const auto rail = inquiry.rail_of(first);
  const auto on_leaf = static_cast<std::size_t>(
      std::ranges::count_if(rail, [&](LinkIndex link) { return inquiry.layout.same_leaf(first, link); }));
  const std::string& leaf = far_end->switch_name;
  if (group.scope == Scope::link && on_leaf == 1) {
    finding.evidence.push_back(
        fmt::format("It is the only probed link on {}, so a fault of that switch would look the same.", leaf));
  } else if (group.scope == Scope::network_switch && group.links.size() == 2) {
    finding.evidence.push_back(
        fmt::format("Only two probed links are on {}, so like faults of both ({}) would look the same.", leaf,
                    name_links(inquiry.record, group.links)));
  } else if (group.scope == Scope::rail || (group.scope == Scope::fabric && inquiry.layout.rails.size() == 1)) {
    // One leaf may hold all of the rail's links but one; that one then has no good partner either.
    const LinkIndex middle = rail[rail.size() / 2];
    const auto elsewhere =
        std::ranges::count_if(rail, [&](LinkIndex link) { return !inquiry.layout.same_leaf(middle, link); });
    if (elsewhere <= 1 && inquiry.record.links[middle].switch_port) {
      finding.evidence.push_back(
          fmt::format("Every flow on it crosses {}, so a fault of that switch would look the same.",
                      inquiry.record.links[middle].switch_port->switch_name));
    }
  }
}

Blame blame_pair(const FlowPlan& plan, FindingCode code, CauseClass cause_class, Severity severity) {
  return {.finding = {.code = code,
                      .scope = Scope::path,
                      .cause_class = cause_class,
                      .severity = severity,
                      .direction = Direction::tx},
          .culprits = {plan.sender.link, plan.receiver.link}};
}

void join_directions(std::vector<Blame>& blames) {
  std::map<std::tuple<Scope, std::optional<std::string>, std::vector<LinkIndex>>, std::size_t> seen;
  std::vector<Blame> joined;
  for (Blame& blame : blames) {
    std::vector<LinkIndex> links = blame.culprits;
    std::ranges::sort(links);
    const auto [at, is_new] = seen.try_emplace({blame.finding.scope, blame.finding.part, links}, joined.size());
    if (is_new || links.empty()) {
      joined.push_back(std::move(blame));
      continue;
    }
    Finding& kept = joined[at->second].finding;
    kept.direction = Direction::both;
    kept.severity = std::max(kept.severity, blame.finding.severity);
    kept.evidence.insert(kept.evidence.end(), blame.finding.evidence.begin(), blame.finding.evidence.end());
  }
  blames = std::move(joined);
}

}  // namespace fabric_probe
