#include "diagnosis/audits/folding.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

bool lies_on_one_node(const RunRecord& record, const LinkGroup& group) {
  const NodeIndex node = record.links[group.links.front()].node;
  return std::ranges::all_of(group.links, [&](LinkIndex link) { return record.links[link].node == node; });
}

}  // namespace

Blame blame_symptom(const AuditView& view, const LinkGroup& group, const SymptomWording& wording) {
  constexpr std::size_t most_quoted = 4;
  Blame blame = blame_group(group, wording.code, wording.cause_class, wording.severity);
  Finding& finding = blame.finding;
  const std::string subject = name_group(view.record, group);
  finding.next_step = group.wider_than_a_host() ? wording.wide_next_step : wording.next_step;
  LinkSymptom first = wording.describe(group.links.front());
  if (group.links.size() == 1) {
    finding.summary = fmt::format("{} {}", subject, first.statement);
    finding.evidence = std::move(first.evidence);
    finding.part = group.part ? group.part : first.part;
  } else {
    finding.summary = fmt::format("{}: {} links {}", subject, group.links.size(), wording.plural);
    if (group.part && !group.wider_than_a_host()) {
      finding.summary += fmt::format(" ({})", *group.part);
    }
    for (const LinkIndex link : std::span(group.links).first(std::min(group.links.size(), most_quoted))) {
      finding.evidence.push_back(fmt::format("{} {}", view.record.link_id(link), wording.describe(link).statement));
    }
    if (group.links.size() > most_quoted) {
      finding.evidence.push_back(fmt::format("and {} more", group.links.size() - most_quoted));
    }
    for (const std::string& line : first.evidence) {
      finding.evidence.push_back(fmt::format("{}: {}", view.record.link_id(group.links.front()), line));
    }
  }
  if (wording.site == SymptomSite::gpu && !group.wider_than_a_host() && finding.part) {
    finding.scope = Scope::gpu_path;
  }
  return blame;
}

std::vector<LinkGroup> symptom_places(const AuditView& view, std::span<const LinkIndex> symptomatic,
                                      std::span<const LinkIndex> judged, const SymptomWording& wording) {
  if (symptomatic.empty()) {
    return {};
  }
  const RunRecord& record = view.record;
  std::vector<LinkGroup> places;
  std::map<NodeIndex, std::vector<LinkIndex>> inside_node;
  for (LinkGroup& group : group_by_place(record, symptomatic, judged)) {
    const bool one_node = lies_on_one_node(record, group);
    if (wording.site != SymptomSite::cable && (one_node || group.scope == Scope::network_switch)) {
      for (const LinkIndex link : group.links) {
        inside_node[record.links[link].node].push_back(link);
      }
    } else if (one_node) {  // one node is no evidence about a switch or a fabric
      places.push_back({group.links.size() == 1 ? Scope::link : Scope::node, std::nullopt, std::move(group.links)});
    } else {
      places.push_back(std::move(group));
    }
  }
  for (const auto& [node, links] : inside_node) {
    std::map<std::optional<std::string>, std::vector<LinkIndex>> by_part;
    for (const LinkIndex link : links) {
      by_part[wording.describe(link).part].push_back(link);
    }
    const auto judged_here = std::ranges::count_if(
        view.nodes[node].links, [&](LinkIndex link) { return std::ranges::binary_search(judged, link); });
    if (by_part.size() > 1 && std::ssize(links) >= judged_here) {
      by_part = {{std::nullopt, links}};
    }
    for (auto& [part, sharing] : by_part) {
      places.push_back({sharing.size() == 1 ? Scope::link : Scope::node, part, std::move(sharing)});
    }
  }
  return places;
}

void report_symptom(const AuditView& view, std::span<const LinkIndex> symptomatic, std::span<const LinkIndex> judged,
                    const SymptomWording& wording, Audit& audit) {
  for (const LinkGroup& group : symptom_places(view, symptomatic, judged, wording)) {
    audit.blames.push_back(blame_symptom(view, group, wording));
  }
}

void note_node(std::vector<NodeIndex>& nodes, NodeIndex node) {
  if (nodes.empty() || nodes.back() != node) {
    nodes.push_back(node);
  }
}

std::string name_nodes(const AuditView& view, std::span<const NodeIndex> nodes) {
  if (nodes.size() > 1 && nodes.size() == view.record.nodes.size()) {
    return fmt::format("all {} nodes", nodes.size());
  }
  std::vector<std::string> hosts;
  for (const NodeIndex node : nodes) {
    hosts.push_back(view.record.nodes[node].host);
  }
  return list_some(hosts);
}

Blame blame_nodes(const AuditView& view, std::span<const NodeIndex> nodes, Finding finding) {
  const bool everywhere = nodes.size() > 1 && nodes.size() >= view.discovered_count;
  finding.scope = everywhere ? Scope::fabric : Scope::node;
  finding.summary = fmt::format("{}: {}", name_nodes(view, nodes), finding.summary);
  if (!everywhere) {
    for (const NodeIndex node : nodes) {
      finding.hosts.push_back(view.record.nodes[node].host);
    }
  }
  return {std::move(finding)};
}

void GapFold::add(std::string_view reason, NodeIndex node, std::string_view item) {
  constexpr std::size_t most_reasons = 12;  // reasons that quote a node's own details would otherwise never fold
  constexpr std::size_t most_items = 8;
  auto found = by_reason_.find(reason);
  if (found == by_reason_.end()) {
    found = by_reason_.try_emplace(std::string(by_reason_.size() < most_reasons ? reason : "other reasons")).first;
  }
  Entry& entry = found->second;
  note_node(entry.nodes, node);
  if (!item.empty() && std::ranges::find(entry.items, item) == entry.items.end()) {
    if (entry.items.size() < most_items) {
      entry.items.emplace_back(item);
    } else {
      entry.more_items = true;
    }
  }
}

void GapFold::report(const AuditView& view, Audit& audit) const {
  for (const auto& [reason, entry] : by_reason_) {
    const std::string items =
        entry.items.empty() ? ""
                            : fmt::format(" {}{}", fmt::join(entry.items, ", "), entry.more_items ? " and others" : "");
    audit.gaps.push_back(
        {fmt::format("{}{} on {}", subject_, items, name_nodes(view, entry.nodes)), reason, expected_});
  }
}

std::string port_label(const PortInventory& port) {
  return port.device + ":" + std::to_string(port.number);
}

}  // namespace fabric_probe
