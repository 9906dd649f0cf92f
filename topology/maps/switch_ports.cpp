#include "topology/maps/switch_ports.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "record/switch_identity.hpp"
#include "topology/maps/cable_index.hpp"

namespace fabric_probe {
namespace {

/// What the map calls the switches that ports report, so that one switch does not go by two names.
class SwitchAliases {
 public:
  explicit SwitchAliases(std::span<const Cable> cables) {
    for (const Cable& cable : cables) {
      if (const std::string_view id = identity_of(cable.far_end.switch_name).id; !id.empty()) {
        by_id_.emplace(id, cable.far_end.switch_name);
      }
    }
  }

  void note_same_cable(const SwitchPort& reported, const SwitchPort& mapped) {
    if (identity_of(mapped.switch_name).id.empty()) {
      ++votes_[reported.switch_name][mapped.switch_name];
    }
  }

  SwitchPort in_map_terms(SwitchPort reported) const {
    if (const auto known = by_id_.find(identity_of(reported.switch_name).id); known != by_id_.end()) {
      reported.switch_name = known->second;
    } else if (const auto votes = votes_.find(reported.switch_name); votes != votes_.end()) {
      reported.switch_name =
          std::ranges::max_element(votes->second, {}, [](const auto& vote) { return vote.second; })->first;
    }
    return reported;
  }

 private:
  std::unordered_map<std::string_view, std::string_view> by_id_;
  std::map<std::string, std::map<std::string, int>> votes_;
};

/// The map's other switches count too, so that a name does not depend on which nodes were in the job.
void shorten_link_names(const FabricMap& map, std::span<Link> links) {
  std::unordered_map<std::string_view, SwitchPort> mapped_switches;
  for (const Cable& cable : map.cables) {
    mapped_switches.try_emplace(cable.far_end.switch_name, cable.far_end);
  }
  std::vector<SwitchPort*> far_ends;
  for (Link& link : links) {
    if (link.switch_port) {
      far_ends.push_back(&*link.switch_port);
      mapped_switches.erase(link.switch_port->switch_name);
    }
  }
  for (auto& [name, far_end] : mapped_switches) {
    far_ends.push_back(&far_end);
  }
  shorten_switch_names(far_ends);
}

}  // namespace

void name_switch_ports(std::span<const NodeInventory> nodes, const FabricMap& map, std::span<Link> links) {
  const CableIndex index(map);
  SwitchAliases aliases(map.cables);
  for (Link& link : links) {
    const NodeInventory& node = nodes[link.node];
    const PortInventory& port = node.ports[link.port];
    auto mapped = index.find(node.host, port, nodes.size() == 1);
    const auto knows_better = [](const PortInventory& any) { return any.use == PortUse::rail && any.neighbour; };
    if (mapped && mapped->of_whole_host && std::ranges::any_of(node.ports, knows_better)) {
      mapped.reset();
    } else if (mapped && mapped->of_whole_host &&
               std::ranges::count(node.ports, PortUse::rail, &PortInventory::use) > 1) {
      mapped->far_end = {mapped->far_end.switch_name};  // one switch port cannot hold them all
    }
    if (mapped && port.neighbour) {
      aliases.note_same_cable(*port.neighbour, mapped->far_end);
    }
    link.labels = mapped ? std::move(mapped->labels) : std::vector<PlanLabel>();
    link.switch_port = mapped ? std::optional(std::move(mapped->far_end)) : std::nullopt;
  }
  for (Link& link : links) {
    const auto& neighbour = nodes[link.node].ports[link.port].neighbour;
    if (neighbour && !(link.switch_port && names_a_port(*link.switch_port))) {
      link.switch_port = aliases.in_map_terms(*neighbour);
    }
  }
  shorten_link_names(map, links);
}

std::vector<LinkIndex> unmapped_links(std::span<const NodeInventory> nodes, const FabricMap& map,
                                      std::span<const Link> links) {
  const CableIndex index(map);
  std::vector<LinkIndex> unmapped;
  for (LinkIndex link = 0; link < links.size(); ++link) {
    const NodeInventory& node = nodes[links[link].node];
    if (!index.find(node.host, node.ports[links[link].port], nodes.size() == 1)) {
      unmapped.push_back(link);
    }
  }
  return unmapped;
}

std::vector<Cable> listed_cables(const FabricMap& map) {
  std::vector<Cable> cables = map.cables;
  std::vector<SwitchPort*> far_ends;
  std::ranges::transform(cables, std::back_inserter(far_ends), [](Cable& cable) { return &cable.far_end; });
  shorten_switch_names(far_ends);
  return cables;
}

}  // namespace fabric_probe
