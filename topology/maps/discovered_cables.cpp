#include "topology/maps/discovered_cables.hpp"

#include "record/switch_identity.hpp"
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

void DiscoveredCables::describe(std::uint64_t node_guid, std::string_view description) {
  if (!trim(description).empty()) {
    descriptions_.emplace(node_guid, description.substr(0, longest_map_name));
  }
}

void DiscoveredCables::connect(const DiscoveredEnd& one, const DiscoveredEnd& other) {
  if (one.is_adapter) {
    add(one, other);
  }
  if (other.is_adapter) {
    add(other, one);
  }
}

void DiscoveredCables::add(const DiscoveredEnd& adapter, const DiscoveredEnd& far_end) {
  const auto [entry, is_new] = index_of_adapter_port_.try_emplace({adapter.node_guid, adapter.port}, ends_.size());
  if (is_new) {
    ends_.emplace_back(adapter, far_end);
  } else if (DiscoveredEnd& known = ends_[entry->second].first; known.port_guid == 0) {
    known.port_guid = adapter.port_guid;
  }
}

std::string_view DiscoveredCables::description_of(std::uint64_t node_guid) const {
  const auto found = descriptions_.find(node_guid);
  return found == descriptions_.end() ? std::string_view() : found->second;
}

std::vector<Cable> DiscoveredCables::cables() const {
  std::vector<Cable> cables;
  cables.reserve(ends_.size());
  for (const auto& [adapter, far_end] : ends_) {
    Cable& cable = cables.emplace_back(Cable{
        .port_guid = adapter.port_guid == 0 && adapter.port == 1 ? adapter.node_guid : adapter.port_guid,
        .far_end = {identified_switch(description_of(far_end.node_guid), guid_text(far_end.node_guid)), far_end.port},
        .port = adapter.port});
    take_host_from(description_of(adapter.node_guid), cable);
  }
  return cables;
}

}  // namespace fabric_probe
