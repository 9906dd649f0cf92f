#include "topology/maps/discovered_cables.hpp"

#include "record/switch_identity.hpp"
#include "record/switch_sweep.hpp"
#include "support/text.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

/// A host describes its adapter as "HOST DEVICE". A longer description is the firmware's own, and names no host.
void take_host_from(std::string_view description, Cable& cable) {
  LineScanner words(description);
  const std::string_view host = words.word();
  const std::string_view device = words.word();
  if (words.rest().empty()) {
    cable.host = host;
    cable.device = device;
  }
}

}  // namespace

std::optional<Gbps> discovered_rate(std::string_view width_and_speed) {
  constexpr std::uint64_t widest = 12;
  LineScanner scanner(width_and_speed);
  const auto lanes = scanner.number();
  return lanes && *lanes <= widest && (scanner.take("x") || scanner.take("X"))
             ? rate_of_lanes(static_cast<int>(*lanes), infiniband_lane_rate(scanner.word()))
             : std::nullopt;
}

void DiscoveredCables::describe(std::uint64_t node_guid, std::string_view description) {
  if (!trim(description).empty()) {
    descriptions_.emplace(node_guid, description.substr(0, longest_map_name));
  }
}

void DiscoveredCables::connect(const DiscoveredEnd& one, const DiscoveredEnd& other, std::optional<Gbps> rate) {
  if (one.is_adapter) {
    add({one, other});
  }
  if (other.is_adapter) {
    add({other, one});
  }
  if (!one.is_adapter && !other.is_adapter && !index_of_port_.contains(key_of(other))) {
    add({one, other, rate});
  }
}

/// iblinkinfo gives no GUID for a node that it does not list.
DiscoveredCables::PortKey DiscoveredCables::key_of(const DiscoveredEnd& end) {
  return {end.node_guid, end.node_guid == 0 ? end.description : "", end.port};
}

void DiscoveredCables::add(const Connection& connection) {
  const auto [entry, is_new] = index_of_port_.try_emplace(key_of(connection.near_end), connections_.size());
  if (is_new) {
    connections_.push_back(connection);
  } else if (DiscoveredEnd& known = connections_[entry->second].near_end; known.port_guid == 0) {
    known.port_guid = connection.near_end.port_guid;
  }
}

std::string_view DiscoveredCables::description_of(const DiscoveredEnd& end) const {
  const auto found = descriptions_.find(end.node_guid);
  return found == descriptions_.end() ? end.description : found->second;
}

SwitchLinkEnd DiscoveredCables::switch_end(const DiscoveredEnd& end) const {
  const bool is_named = end.node_guid == 0 && !description_of(end).empty();
  return {.place = {identified_switch(description_of(end), is_named ? "" : guid_text(end.node_guid)), end.port},
          .node_guid = end.node_guid};
}

FabricMap DiscoveredCables::map() const {
  FabricMap map;
  for (const auto& [near_end, far_end, rate] : connections_) {
    if (!near_end.is_adapter) {
      map.switch_links.push_back({.one_end = switch_end(near_end), .other_end = switch_end(far_end), .rate = rate});
      continue;
    }
    Cable& cable = map.cables.emplace_back(
        Cable{.port_guid = near_end.port_guid == 0 && near_end.port == 1 ? near_end.node_guid : near_end.port_guid,
              .far_end = switch_end(far_end).place,
              .port = near_end.port});
    take_host_from(description_of(near_end), cable);
  }
  return map;
}

}  // namespace fabric_probe
