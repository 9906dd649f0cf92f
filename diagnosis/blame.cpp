#include "diagnosis/blame.hpp"
#include "record/switch_identity.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

namespace fabric_probe {
namespace {

/// A large place is still one cause when a few of its links escape the symptom by chance.
bool nearly_all(std::size_t symptomatic, std::size_t judged) {
  return symptomatic * 100 >= judged * 97;
}

bool on_several_nodes(const RunRecord& record, std::span<const LinkIndex> links) {
  return std::ranges::any_of(links,
                             [&](LinkIndex link) { return record.links[link].node != record.links[links[0]].node; });
}

/// A probe of a few links on one rail says nothing about the other rails.
bool stands_for_the_fabric(const RunRecord& record, std::span<const LinkIndex> links) {
  const int rail = record.links[links[0]].rail;
  return std::ranges::any_of(links, [&](LinkIndex link) { return record.links[link].rail != rail; }) ||
         std::ranges::all_of(record.links, [&](const Link& link) { return link.rail == rail; });
}

/// Moves each place whose judged links are symptomatic from `rest` to `groups`.
template <typename PlaceOf>
void take_whole_places(const RunRecord& record, Scope scope, const PlaceOf& place_of, std::span<const LinkIndex> judged,
                       std::vector<LinkIndex>& rest, std::vector<LinkGroup>& groups) {
  struct Members {
    std::vector<LinkIndex> symptomatic;
    std::size_t judged = 0;
  };
  std::map<typename std::invoke_result_t<PlaceOf, const Link&>::value_type, Members> places;
  for (const LinkIndex link : rest) {
    if (const auto place = place_of(record.links[link])) {
      places[*place].symptomatic.push_back(link);
    }
  }
  if (places.size() == rest.size()) {
    return;
  }
  std::vector<bool> taken(record.links.size());
  for (const LinkGroup& group : groups) {
    for (const LinkIndex link : group.links) {
      taken[link] = true;
    }
  }
  for (const LinkIndex link : judged) {
    const auto place = place_of(record.links[link]);
    if (const auto found = place && !taken[link] ? places.find(*place) : places.end(); found != places.end()) {
      ++found->second.judged;
    }
  }
  for (auto& [place, members] : places) {
    auto& links = members.symptomatic;
    if (links.size() < 2 || !nearly_all(links.size(), members.judged) ||
        (scope != Scope::node && !on_several_nodes(record, links))) {
      continue;
    }
    for (const LinkIndex link : links) {
      taken[link] = true;
    }
    const auto part = scope == Scope::node   ? std::nullopt
                      : scope == Scope::rail ? std::optional(fmt::format("rail {}", place))
                                             : std::optional(fmt::format("{}", place));
    groups.push_back({scope, part, std::move(links)});
  }
  std::erase_if(rest, [&](LinkIndex link) { return taken[link]; });
}

}  // namespace

std::vector<LinkGroup> group_by_place(const RunRecord& record, std::span<const LinkIndex> symptomatic,
                                      std::span<const LinkIndex> judged) {
  std::vector<LinkIndex> rest(symptomatic.begin(), symptomatic.end());
  if (rest.empty()) {
    return {};
  }
  if (nearly_all(rest.size(), judged.size()) && on_several_nodes(record, rest) && stands_for_the_fabric(record, rest)) {
    return {{Scope::fabric, std::nullopt, std::move(rest)}};
  }
  std::vector<LinkGroup> groups;
  const auto rail_of = [](const Link& link) { return std::optional(link.rail); };
  const auto switch_of = [](const Link& link) {
    return link.switch_port ? std::optional<std::string_view>(link.switch_port->switch_name) : std::nullopt;
  };
  // In a map of whole hosts, one name may stand for a leaf on each rail.
  const auto rail_leaf_of = [](const Link& link) {
    return link.switch_port && !names_a_port(*link.switch_port)
               ? std::optional(fmt::format("{} (rail {})", link.switch_port->switch_name, link.rail))
               : std::nullopt;
  };
  const auto node_of = [](const Link& link) { return std::optional(link.node); };
  take_whole_places(record, Scope::rail, rail_of, judged, rest, groups);
  take_whole_places(record, Scope::network_switch, switch_of, judged, rest, groups);
  take_whole_places(record, Scope::network_switch, rail_leaf_of, judged, rest, groups);
  take_whole_places(record, Scope::node, node_of, judged, rest, groups);
  for (const LinkIndex link : rest) {
    groups.push_back({Scope::link, std::nullopt, {link}});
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
      return group.part ? "switch " + *group.part
                        : fmt::format("an unnamed switch of rail {}", record.links[group.links.front()].rail);
    case Scope::node:
      return "node " + record.node_of(group.links.front()).host;
    default:
      return record.link_id(group.links.front());
  }
}

}  // namespace fabric_probe
