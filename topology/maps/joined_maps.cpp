#include "topology/maps/joined_maps.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "record/switch_identity.hpp"
#include "support/text.hpp"
#include "topology/maps/switch_links.hpp"

namespace fabric_probe {
namespace {

/// Every mention of a switch, each with its id where one is known.
std::vector<SwitchPort*> identified_places(FabricMap& map) {
  std::vector<SwitchPort*> places;
  for (Cable& cable : map.cables) {
    places.push_back(&cable.far_end);
  }
  for (SwitchLink& link : map.switch_links) {
    for (SwitchLinkEnd* end : {&link.one_end, &link.other_end}) {
      end->place.switch_name = identified_switch(*end);
      places.push_back(&end->place);
    }
  }
  return places;
}

/// One name for each switch: the earlier map's, with the id that either map has.
void unify_switch_names(FabricMap& earlier, FabricMap& later) {
  const std::vector<SwitchPort*> earlier_places = identified_places(earlier);
  SwitchNames known;
  for (const SwitchPort* place : earlier_places) {
    known.add(place->switch_name);
  }
  const std::vector<SwitchPort*> later_places = identified_places(later);
  SwitchNames added;
  for (const SwitchPort* place : later_places) {
    added.add(place->switch_name);
  }
  std::unordered_map<std::string, std::string> improved;
  for (SwitchPort* place : later_places) {
    const auto match = known.find(place->switch_name);
    if (!match || added.find(*match) != place->switch_name) {
      continue;  // or it has a namesake, which may be the one meant
    }
    const std::string id(identity_of(place->switch_name).id);
    place->switch_name = identity_of(*match).id.empty() && !id.empty()
                             ? improved.try_emplace(*match, identified_switch(*match, id)).first->second
                             : *match;
  }
  for (SwitchPort* place : earlier_places) {
    if (const auto better = improved.find(place->switch_name); better != improved.end()) {
      place->switch_name = better->second;
    }
  }
}

void add_new_labels(std::vector<PlanLabel>& labels, const std::vector<PlanLabel>& further) {
  for (const PlanLabel& label : further) {
    if (std::ranges::count(labels, label.name, &PlanLabel::name) == 0) {
      labels.push_back(label);
    }
  }
}

/// A port's number and a port's name cannot be compared, and a leaf alone fits any of its ports.
bool may_be_one_port(const SwitchPort& one, const SwitchPort& other) {
  return one.switch_name == other.switch_name && (!one.port || !other.port || one.port == other.port) &&
         (one.port_name.empty() || other.port_name.empty() || one.port_name == other.port_name);
}

/// The ways in which another map may speak of the same cable, the surest first.
std::vector<std::string> cable_keys(const Cable& cable) {
  std::vector<std::string> keys;
  if (cable.port_guid != 0) {
    keys.push_back(guid_text(cable.port_guid));
  }
  if (!cable.host.empty()) {
    keys.push_back(fmt::format("host {}:{}:{}", to_lower(cable.host), cable.device, cable.port.value_or(1)));
  }
  if (names_a_port(cable.far_end)) {
    keys.push_back("switch " + to_text(cable.far_end));
  }
  return keys;
}

void join_cables(std::vector<Cable>& joined, std::vector<Cable> later, std::vector<std::string>& conflicts) {
  std::unordered_map<std::string, std::size_t> index_of;
  for (std::size_t index = 0; index < joined.size(); ++index) {
    for (std::string& key : cable_keys(joined[index])) {
      index_of.emplace(std::move(key), index);
    }
  }
  for (Cable& cable : later) {
    Cable* known = nullptr;
    for (const std::string& key : cable_keys(cable)) {
      const auto found = index_of.find(key);
      Cable* const candidate = found == index_of.end() ? nullptr : &joined[found->second];
      const bool is_another_adapter =
          candidate != nullptr && candidate->port_guid != cable.port_guid &&
          ((candidate->port_guid != 0 && cable.port_guid != 0) ||
           (!candidate->host.empty() && !cable.host.empty() && to_lower(candidate->host) != to_lower(cable.host)));
      known = known != nullptr || is_another_adapter ? known : candidate;
    }
    if (known == nullptr) {
      joined.push_back(std::move(cable));
    } else if (!may_be_one_port(known->far_end, cable.far_end)) {
      conflicts.push_back(cable.host.empty() ? guid_text(cable.port_guid)
                                             : std::string(trim(cable.host + " " + cable.device)));
    } else {
      known->far_end = names_a_port(known->far_end) ? known->far_end : cable.far_end;
      known->port_guid = known->port_guid != 0 ? known->port_guid : cable.port_guid;
      known->host = known->host.empty() ? cable.host : known->host;
      known->device = known->device.empty() ? cable.device : known->device;
      add_new_labels(known->labels, cable.labels);
    }
  }
}

void join_switch_links(std::vector<SwitchLink>& joined, std::vector<SwitchLink> later,
                       std::vector<std::string>& conflicts) {
  std::unordered_map<std::string, std::size_t> index_of;
  for (std::size_t index = 0; index < joined.size(); ++index) {
    index_of.emplace(to_text(joined[index].one_end), index);
    index_of.emplace(to_text(joined[index].other_end), index);
  }
  for (SwitchLink& link : later) {
    if (!index_of.contains(to_text(link.one_end))) {
      std::swap(link.one_end, link.other_end);
    }
    const auto found = index_of.find(to_text(link.one_end));
    if (found == index_of.end()) {
      std::swap(link.one_end, link.other_end);
      joined.push_back(std::move(link));
      continue;
    }
    SwitchLink& known = joined[found->second];
    if (to_text(known.one_end) != found->first) {
      std::swap(link.one_end, link.other_end);
    }
    if (!may_be_one_port(known.one_end.place, link.one_end.place) ||
        !may_be_one_port(known.other_end.place, link.other_end.place)) {
      conflicts.push_back(
          to_text(without_id(to_text(link.one_end) == found->first ? link.one_end.place : link.other_end.place)));
      continue;
    }
    known.one_end.address = known.one_end.address.empty() ? link.one_end.address : known.one_end.address;
    known.other_end.address = known.other_end.address.empty() ? link.other_end.address : known.other_end.address;
    known.rate = known.rate ? known.rate : link.rate;
    add_new_labels(known.labels, link.labels);
  }
}

}  // namespace

std::vector<std::string> join_map(FabricMap& joined, FabricMap later) {
  unify_switch_names(joined, later);
  std::vector<std::string> conflicts;
  join_cables(joined.cables, std::move(later.cables), conflicts);
  join_switch_links(joined.switch_links, std::move(later.switch_links), conflicts);
  for (SwitchLink& link : joined.switch_links) {
    for (SwitchLinkEnd* end : {&link.one_end, &link.other_end}) {
      end->node_guid = guid_in_name(end->place.switch_name);
    }
  }
  name_switch_links(joined);
  return conflicts;
}

}  // namespace fabric_probe
