#include "diagnosis/blame.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/model/localise.hpp"
#include "record/slurm_block.hpp"
#include "record/switch_identity.hpp"

namespace fabric_probe {

std::vector<LinkPlace> link_places(const RunRecord& record) {
  std::vector<LinkPlace> places;
  places.reserve(record.links.size());
  for (const Link& link : record.links) {
    LinkPlace& place = places.emplace_back(LinkPlace{record.nodes[link.node].host, link.node, link.rail});
    if (link.switch_port) {
      place.leaf = link.switch_port->switch_name;
      place.leaf_is_of_host = !names_a_port(*link.switch_port);
    }
  }
  return places;
}

Scope scope_of(PartKind kind) {
  switch (kind) {
    case PartKind::gpu_path:
      return Scope::gpu_path;
    case PartKind::host_link:
      return Scope::link;
    case PartKind::node:
    case PartKind::software:
      return Scope::node;
    case PartKind::leaf:
    case PartKind::uplinks:
      return Scope::network_switch;
    case PartKind::rail:
      return Scope::rail;
    case PartKind::fabric:
    case PartKind::peers:
      return Scope::fabric;
    default:
      return Scope::path;
  }
}

std::vector<LinkGroup> group_by_place(const RunRecord& record, std::span<const LinkIndex> symptomatic,
                                      std::span<const LinkIndex> judged) {
  if (symptomatic.empty()) {
    return {};
  }
  std::vector<bool> is_unplaced(record.links.size());
  for (const LinkIndex link : symptomatic) {
    is_unplaced[link] = true;
  }
  Symptom state = yes_or_no_symptom(Accidents::never);
  state.has_direction = false;
  for (const LinkIndex link : judged) {
    state.samples.push_back({.route = {{link, link}}, .harm = is_unplaced[link] ? 1.0F : 0.0F});
  }
  PartGraph graph(link_places(record));
  std::vector<LinkGroup> groups;
  for (Cause& cause : localise(graph, state, {}).causes) {
    std::erase_if(cause.ends, [&](LinkIndex link) { return !is_unplaced[link]; });
    if (cause.ends.size() > 1) {
      for (const LinkIndex link : cause.ends) {
        is_unplaced[link] = false;
      }
      const bool is_named = cause.part.kind == PartKind::leaf || cause.part.kind == PartKind::rail;
      groups.push_back({scope_of(cause.part.kind),
                        is_named ? std::optional(graph.group(cause.part.set).name) : std::nullopt,
                        std::move(cause.ends)});
    }
  }
  for (const LinkIndex link : symptomatic) {
    if (is_unplaced[link]) {
      groups.push_back({Scope::link, std::nullopt, {link}});
    }
  }
  return groups;
}

Blame blame_group(const LinkGroup& group, FindingCode code, CauseClass cause_class, Severity severity) {
  Blame blame{
      {.code = code, .scope = group.scope, .cause_class = cause_class, .severity = severity, .part = group.part}};
  (group.wider_than_a_host() ? blame.affected : blame.culprits) = group.links;
  return blame;
}

std::string name_group(const RunRecord& record, const LinkGroup& group) {
  switch (group.scope) {
    case Scope::fabric:
      return group.part.value_or("the whole fabric");
    case Scope::rail:
      return group.part.value_or("one rail");
    case Scope::network_switch:
      return group.part ? switch_or_block(*group.part)
                        : fmt::format("an unnamed switch of rail {}", record.links[group.links.front()].rail);
    case Scope::node:
      return "node " + record.node_of(group.links.front()).host;
    default:
      return record.link_id(group.links.front());
  }
}

}  // namespace fabric_probe
