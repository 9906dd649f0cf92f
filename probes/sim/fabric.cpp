#include "probes/sim/fabric.hpp"

#include <algorithm>
#include <utility>

#include "probes/sim/fault_kinds.hpp"

#include "probes/sim/dim_lane.hpp"

namespace fabric_probe::sim {

Fabric::Fabric(Scenario scenario)
    : scenario_(std::move(scenario)),
      hosts_(scenario_.nodes),
      ports_(id_of(scenario_.nodes, 0), Port{.adapter_rate = scenario_.link_rate, .rate = scenario_.link_rate}),
      cabled_rails_(ports_.size()) {
  for (PortId id = 0; id < port_count(); ++id) {
    cabled_rails_[id] = position_of(id);
  }
  // Cables first: they decide which ports a switch or rail fault reaches.
  for (const Fault& fault : scenario_.faults) {
    if (fault.kind->name == "swap") {
      std::swap(cabled_rails_[id_of(*fault.place.node, *fault.place.rail)],
                cabled_rails_[id_of(*fault.with.node, *fault.with.rail)]);
    }
  }
  for (const Fault& fault : scenario_.faults) {
    apply(fault);
    if (fault.kind->name == "pair") {
      slow_pairs_.push_back(fault);
    }
  }
}

bool Fabric::holds(const Place& place, PortId id) const {
  if (place.node) {
    return *place.node == node_of(id) && (!place.rail || *place.rail == position_of(id));
  }
  return (!place.rail || *place.rail == rail_of(id)) &&
         (!place.leaf || *place.leaf == node_of(id) / scenario_.nodes_per_leaf);
}

void Fabric::apply(const Fault& fault) {
  const PortId first = id_of(fault.place.node.value_or(0), 0);
  const PortId last = fault.place.node ? id_of(*fault.place.node + 1, 0) : port_count();
  for (PortId id = first; id < last; ++id) {
    if (holds(fault.place, id)) {
      fault.kind->apply(hosts_[node_of(id)], ports_[id], fault);
      impair_by_dim_lane(ports_[id], scenario_.link_layer);
    }
  }
}

double Fabric::pair_share(PortId sender, PortId receiver) const {
  double share = 1;
  if (!ports_[sender].in_slow_pair && !ports_[receiver].in_slow_pair) {
    return share;
  }
  for (const Fault& pair : slow_pairs_) {
    if ((pair.direction != Direction::rx && holds(pair.place, sender) && holds(pair.with, receiver)) ||
        (pair.direction != Direction::tx && holds(pair.place, receiver) && holds(pair.with, sender))) {
      share = std::min(share, pair.value);
    }
  }
  return share;
}

std::optional<Seconds> Fabric::down_during(PortId id, Seconds from, Seconds to) const {
  if (ports_[id].down) {
    return from;
  }
  std::optional<Seconds> first;
  for (const Flap& flap : ports_[id].flaps) {
    if (flap.at <= to && from < flap.at + flap.down_for) {
      first = std::min(first.value_or(to), std::max(from, flap.at));
    }
  }
  return first;
}

PcieLink Fabric::device_link(PortId id) const {
  const double gbps = ports_[id].adapter_rate.value;
  return {gbps > 400 ? 64.0 : gbps > 200 ? 32.0 : 16.0, 16};
}

PcieLink Fabric::slot_link(PortId id, Hop hop) const {
  const double speed = ports_[hop == Hop::uplink ? pcie_switch_of(id) : id].hops[static_cast<int>(hop)].slot_speed;
  return speed > 0 ? PcieLink{speed, 16} : device_link(id);
}

PcieLink Fabric::trained_link(PortId id, Hop hop) const {
  PcieLink link{std::min(device_link(id).gigatransfers_per_s, slot_link(id, hop).gigatransfers_per_s), 16};
  const PortId first = hop == Hop::uplink ? pcie_switch_of(id) : id;
  for (PortId user = first; user < port_count() && (hop == Hop::uplink ? pcie_switch_of(user) : user) == first;
       ++user) {
    const HopState& state = ports_[user].hops[static_cast<int>(hop)];
    link.lanes = std::min(link.lanes, state.trained_lanes);
    if (state.trained_speed > 0) {
      link.gigatransfers_per_s = std::min(link.gigatransfers_per_s, state.trained_speed);
    }
  }
  return link;
}

PortId Fabric::pcie_switch_of(PortId id) const {
  return scenario_.shared_pcie_uplink ? id - position_of(id) % 2 : id;
}

Distance Fabric::distance(int gpu_position, int port_position) const {
  if (pcie_switch_of(id_of(0, gpu_position)) == pcie_switch_of(id_of(0, port_position))) {
    return Distance::pix;
  }
  return socket_of(gpu_position) == socket_of(port_position) ? Distance::node : Distance::sys;
}

}  // namespace fabric_probe::sim
