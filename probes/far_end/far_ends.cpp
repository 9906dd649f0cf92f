#include "probes/far_end/far_ends.hpp"

#include <future>

#include "probes/far_end/lldp_query.hpp"
#include "probes/far_end/switch_query.hpp"
#include "record/switch_identity.hpp"

namespace fabric_probe {
namespace {

/// A directed route needs only a signal, not a subnet manager.
bool has_far_end(const PortInventory& port, LinkLayer layer) {
  return port.use == PortUse::rail && port.link_layer == layer && port.state > PortState::down;
}

}  // namespace

FarEnds::FarEnds(NodeInventory& node, const FarEndSources& sources) : discovered_(node.ports.size()) {
  std::vector<std::future<FarEndReading>> queries(node.ports.size());
  for (std::size_t index = 0; index < node.ports.size(); ++index) {
    if (has_far_end(node.ports[index], LinkLayer::infiniband)) {
      queries[index] =
          std::async(std::launch::async | std::launch::deferred, query_switch, node.ports[index], FarEndDetail::place);
    }
  }
  std::optional<LldpNeighbours> lldp;
  for (std::size_t index = 0; index < node.ports.size(); ++index) {
    PortInventory& port = node.ports[index];
    FarEndReading reading;
    if (queries[index].valid()) {
      reading = queries[index].get();
      port.neighbour = reading.place;
      if (port.neighbour) {
        port.neighbour->switch_name = identified_switch(reading.place->switch_name, guid_text(reading.node_guid));
      }
    } else if (has_far_end(port, LinkLayer::ethernet) && !port.netdev.empty()) {
      reading = (lldp ? *lldp : lldp.emplace(sources.program_folders)).of_interface(sources.sysfs_root, port.netdev);
      port.neighbour = reading.place;
      reading.place = port.neighbour ? std::optional(without_id(*port.neighbour)) : std::nullopt;
    } else {
      continue;
    }
    // Nobody expects a software device or a guest to see a switch.
    if (reading.place || !(port.software || node.virtual_machine)) {
      discovered_[index] = std::make_shared<const FarEndReading>(std::move(reading));
    }
  }
}

std::shared_ptr<const FarEndReading> FarEnds::read(PortIndex port, const PortInventory& now) const {
  auto earlier = port < discovered_.size() ? discovered_[port] : nullptr;
  if (!earlier || !earlier->place || now.link_layer != LinkLayer::infiniband) {
    return earlier;  // a switch that did not answer is not waited for again
  }
  if (now.state <= PortState::down) {
    return std::make_shared<const FarEndReading>(FarEndReading{.unread_reason = "the link is down"});
  }
  return std::make_shared<const FarEndReading>(query_switch(now, FarEndDetail::place_and_counters));
}

}  // namespace fabric_probe
