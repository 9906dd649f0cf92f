#include "topology/maps/switch_links.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "record/switch_identity.hpp"
#include "support/shortest_paths.hpp"
#include "topology/maps/switch_ports.hpp"

namespace fabric_probe {
namespace {

/// A few hundred kB of journal. Below it, the page shows the whole fabric.
constexpr std::size_t most_switch_links_kept_whole = 2048;

}  // namespace

void name_switch_links(FabricMap& map) {
  if (map.switch_links.empty()) {
    return;
  }
  std::unordered_map<std::string, std::string> leaf_names;
  std::unordered_map<std::string, std::set<std::string>> namesakes;
  const auto note_switch = [&](const std::string& name) {
    namesakes[std::string(identity_of(name).name)].insert(name);
  };
  const std::vector<Cable> listed = listed_cables(map);
  for (std::size_t index = 0; index < listed.size(); ++index) {
    leaf_names.emplace(map.cables[index].far_end.switch_name, listed[index].far_end.switch_name);
    note_switch(map.cables[index].far_end.switch_name);
  }
  for (SwitchLink& link : map.switch_links) {
    for (SwitchLinkEnd* end : {&link.one_end, &link.other_end}) {
      end->place.switch_name = identified_switch(*end);
      note_switch(end->place.switch_name);
    }
  }
  for (SwitchLink& link : map.switch_links) {
    for (SwitchPort* place : {&link.one_end.place, &link.other_end.place}) {
      if (const auto leaf = leaf_names.find(place->switch_name); leaf != leaf_names.end()) {
        place->switch_name = leaf->second;
      } else if (namesakes.at(without_id(*place).switch_name).size() == 1) {
        *place = without_id(*place);
      }
    }
    link.id = switch_link_id(link.one_end, link.other_end);
  }
}

std::vector<SwitchLink> switch_links_of_job(const FabricMap& map, std::span<const Link> links) {
  const bool job_has_every_host = !map.cables.empty() && links.size() >= map.cables.size();
  if (map.switch_links.size() <= most_switch_links_kept_whole || job_has_every_host) {
    return map.switch_links;
  }
  std::unordered_map<std::string_view, std::uint32_t> vertices;
  const auto vertex_of = [&](const SwitchPort& place) {
    return vertices.try_emplace(place.switch_name, static_cast<std::uint32_t>(vertices.size())).first->second;
  };
  std::vector<GraphEdge> edges;
  for (const SwitchLink& link : map.switch_links) {
    edges.push_back({vertex_of(link.one_end.place), vertex_of(link.other_end.place)});
  }
  std::map<int, std::set<std::uint32_t>> leaves_by_rail;
  for (const Link& link : links) {
    const auto leaf = link.switch_port ? vertices.find(link.switch_port->switch_name) : vertices.end();
    if (leaf != vertices.end()) {
      leaves_by_rail[link.rail].insert(leaf->second);
    }
  }
  if (leaves_by_rail.empty()) {
    return map.switch_links;  // traces may still find them by their addresses
  }
  std::vector<std::vector<std::uint32_t>> rails;
  for (const auto& [rail, leaves] : leaves_by_rail) {
    rails.emplace_back(leaves.begin(), leaves.end());
  }
  const std::vector<bool> may_be_crossed = PathGraph(vertices.size(), std::move(edges)).edges_within(rails);
  std::vector<SwitchLink> kept;
  for (std::size_t index = 0; index < may_be_crossed.size(); ++index) {
    if (may_be_crossed[index]) {
      kept.push_back(map.switch_links[index]);
    }
  }
  return kept;
}

std::vector<std::string> doubly_cabled_ports(const FabricMap& map) {
  std::unordered_set<std::string> taken;
  std::set<std::string> doubled;
  const auto take = [&](const SwitchPort& place) {
    if (names_a_port(place) && !taken.insert(to_text(place)).second) {
      doubled.insert(to_text(place));
    }
  };
  for (const Cable& cable : listed_cables(map)) {
    take(cable.far_end);
  }
  for (const SwitchLink& link : map.switch_links) {
    take(link.one_end.place);
    take(link.other_end.place);
  }
  return {doubled.begin(), doubled.end()};
}

}  // namespace fabric_probe
