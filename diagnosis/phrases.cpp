#include "diagnosis/phrases.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/routes/switch_links.hpp"
#include "record/flow_failure.hpp"
#include "record/slurm_block.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::string name_end(const RunRecord& record, const FlowEndpoint& end) {
  const std::string id = record.link_id(end.link);
  return end.gpu ? fmt::format("{} (GPU {})", id, to_text(record.node_of(end.link).gpus[*end.gpu].pci)) : id;
}

std::vector<std::string> ids_of(const RunRecord& record, std::span<const LinkIndex> links) {
  std::vector<std::string> ids;
  ids.reserve(links.size());
  for (const LinkIndex link : links) {
    ids.push_back(record.link_id(link));
  }
  return ids;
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

std::string describe_outcome(const FlowSample& flow, FlowFigure figure) {
  if (figure == FlowFigure::latency && flow.measured.latency) {
    return fmt::format("median {:.1f} us", flow.measured.latency->p50.count());
  }
  if (flow.failure) {
    return to_text(*flow.failure);
  }
  return flow.measured.throughput ? to_text(flow.measured.throughput->rate) : "no rate";
}

}  // namespace

std::string when_going(Direction direction) {
  return direction == Direction::tx   ? "when sending"
         : direction == Direction::rx ? "when receiving"
                                      : "in both directions";
}

std::string name_flow(const RunRecord& record, const FlowPlan& plan) {
  return name_end(record, plan.sender) + (plan.undirected ? " <-> " : " -> ") + name_end(record, plan.receiver);
}

std::string name_links(const RunRecord& record, std::span<const LinkIndex> links) {
  return list_some(ids_of(record, links));
}

std::string name_part(const Inquiry& inquiry, const Part& part) {
  const PartGraph& graph = inquiry.graph;
  const RunRecord& record = inquiry.record;
  if (is_one_end(part.kind)) {
    const FlowEndpoint end = graph.endpoint(part.set);
    return end.gpu ? fmt::format("the path between GPU {} and {}", to_text(record.node_of(end.link).gpus[*end.gpu].pci),
                                 record.link_id(end.link))
                   : record.link_id(end.link);
  }
  if (part.kind == PartKind::hop) {
    return name_hop(inquiry.wiring, part.hop);
  }
  if (part.kind == PartKind::link_pair) {
    return fmt::format("the route between {} and {}", record.link_id(part.set), record.link_id(part.far_set));
  }
  const Group& group = graph.group(part.set);
  const std::string& rail = graph.group(graph.rail_of(group.ends.front())).name;
  const std::string_view memory = graph.is_of_gpus(part) ? "GPU memory on " : "";
  switch (part.kind) {
    case PartKind::node:
      return fmt::format("{}node {}", memory, group.name);
    case PartKind::fabric:
      return fmt::format("{}the whole fabric", memory);
    case PartKind::leaf:
      return group.name.empty() ? "an unnamed switch of " + rail : switch_or_block(group.name);
    case PartKind::software:
      return "every node with " + group.name;
    case PartKind::node_pair:
      return fmt::format("the routes between nodes {} and {}", group.name, graph.group(part.far_set).name);
    case PartKind::leaf_pair:
      return fmt::format("the routes between {}{} and {}", is_slurm_block(group.name) ? "" : "switches ", group.name,
                         graph.group(part.far_set).name);
    case PartKind::uplinks:
      return "the uplinks of " + switch_or_block(group.name);
    case PartKind::divide: {
      std::vector<LinkIndex> rest;
      std::ranges::set_difference(graph.ends_of(graph.rail_of(group.ends.front())), group.ends,
                                  std::back_inserter(rest));
      constexpr std::size_t most_named = 16;
      return fmt::format("the routes between two groups ({}; and {})",
                         list_some(ids_of(record, group.ends), most_named),
                         list_some(ids_of(record, rest), most_named));
    }
    case PartKind::spines:
      return inquiry.is_imported() ? "the routes between the endpoints"
                                   : "the routes between the leaves of " + (group.name.empty() ? "all rails" : rail);
    default:
      return fmt::format("{}{}", memory, group.name);
  }
}

void add_flow_evidence(const Inquiry& inquiry, std::vector<FlowIndex> flows, Finding& finding, FlowFigure figure) {
  constexpr std::size_t most_lines = 5;
  std::ranges::sort(flows, {}, [&](FlowIndex index) { return std::pair(!is_retest(inquiry.flow(index)), index); });
  flows.erase(std::unique(flows.begin(), flows.end()), flows.end());
  for (const FlowIndex index : std::span(flows).first(std::min(flows.size(), most_lines))) {
    const FlowSample& flow = inquiry.flow(index);
    const bool labelled =
        flow.plan.flow_label != 0 && inquiry.record.port_of(flow.plan.sender.link).link_layer == LinkLayer::ethernet &&
        (finding.scope == Scope::path || finding.scope == Scope::network_switch || finding.scope == Scope::switch_link);
    finding.evidence.push_back(fmt::format(
        "{}{}{}: {}{}{}", is_retest(flow) ? "retest " : "", name_flow(inquiry.record, flow.plan),
        labelled ? fmt::format(", flow label {}", flow.plan.flow_label) : "", describe_outcome(flow, figure),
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
      if (const auto& place = record.links[first].switch_port; place && is_slurm_block(place->switch_name)) {
        return "A Slurm block is a group of nodes, not a switch. Check what they share, such as the rack's power and "
               "cooling, and run again with a --fabric-map that names their switches. Do not drain a host.";
      }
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

}  // namespace fabric_probe
