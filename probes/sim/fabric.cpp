#include "probes/sim/fabric.hpp"

#include <algorithm>
#include <functional>
#include <utility>

#include "probes/sim/dice.hpp"
#include "probes/sim/dim_lane.hpp"
#include "probes/sim/fault_kinds.hpp"

namespace fabric_probe::sim {
namespace {

/// Measured fabrics have most parts close to the best and a few that trail: the cube gives that shape. With a bound of
/// 1.5%, the robust deviation is 0.27% and the worst part is 1.3% under the median.
float lasting_share(Dice& dice, double spread) {
  const double draw = dice.uniform();
  return static_cast<float>(1 - spread * draw * draw * draw);
}

}  // namespace

Fabric::Fabric(Scenario scenario)
    : scenario_(std::move(scenario)),
      wiring_(scenario_),
      hosts_(scenario_.nodes),
      ports_(id_of(scenario_.nodes, 0), Port{.adapter_rate = scenario_.link_rate, .rate = scenario_.link_rate}),
      cabled_rails_(ports_.size()),
      seats_(seats_of(scenario_)),
      uplinks_(wiring_.lower_switch_count()),
      uplink_delays_(wiring_.leaf_count()) {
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
  draw_traits();
  for (std::size_t index = 0; index < scenario_.faults.size(); ++index) {
    const Fault& fault = scenario_.faults[index];
    // A host port that will go down must be known beforehand, to cut the flow that is then running.
    if (fault.late && (fault.kind->name != "down" || fault.place.spine)) {
      faults_to_come_.push_back(index);
    } else {
      apply(index);
    }
  }
  std::ranges::sort(faults_to_come_, std::greater{},
                    [&](std::size_t index) { return std::pair{scenario_.faults[index].at.count(), index}; });
}

void Fabric::advance_to(Seconds time) {
  while (!faults_to_come_.empty() && scenario_.faults[faults_to_come_.back()].at <= time) {
    apply(faults_to_come_.back());
    faults_to_come_.pop_back();
  }
}

void Fabric::draw_traits() {
  const Untidiness& untidy = scenario_.untidy;
  const std::uint64_t seed = scenario_.hardware_seed;
  for (PortId id = 0; id < port_count(); ++id) {
    Port& port = ports_[id];
    Dice link(seed, Draw::link, id);
    Dice gpu(seed, Draw::gpu, id);
    Dice socket(seed, Draw::socket, node_of(id), socket_of(position_of(id)));
    for (Trait* trait : {&port.sending, &port.receiving}) {
      *trait = {lasting_share(link, untidy.link_spread), lasting_share(gpu, untidy.gpu_spread),
                lasting_share(socket, untidy.socket_spread), static_cast<float>(2 * link.uniform())};
    }
    port.tx.delay = port.rx.delay = untidy.latency_spread * link.uniform();
    port.tx.loss = untidy.background_loss * link.uniform();
    port.rx.loss = untidy.background_loss * link.uniform();
  }
  for (std::size_t leaf = 0; leaf < uplink_delays_.size(); ++leaf) {
    uplink_delays_[leaf] = untidy.latency_spread * Dice(seed, Draw::leaf, leaf).uniform();
  }
}

bool Fabric::holds(const Place& place, PortId id) const {
  if (place.node) {
    return *place.node == node_of(id) && (!place.rail || *place.rail == position_of(id));
  }
  return (!place.rail || *place.rail == rail_of(id)) && (!place.leaf || *place.leaf == leaf_in_rail(id));
}

std::optional<Fault> Fabric::felt_at(std::size_t fault_index, std::uint64_t port) const {
  Fault fault = scenario_.faults[fault_index];
  Dice dice(scenario_.hardware_seed, Draw::uneven, fault_index, port);
  fault.spared = fault.uneven * dice.uniform();
  return dice.uniform() <= fault.reach ? std::optional{std::move(fault)} : std::nullopt;
}

const Uplink& Fabric::cable(CableId id) const {
  static constexpr Uplink healthy;
  return has_faulty_uplink(id.lower) ? uplinks_[id.lower][id.number] : healthy;
}

void Fabric::apply_to_cable(CableId id, const Fault& fault) {
  uplinks_[id.lower].resize(wiring_.uplink_count(id.lower));
  apply_to_uplink(uplinks_[id.lower][id.number], fault);
  has_faulty_core_cable_ |= !wiring_.is_leaf(id.lower);
  has_cable_down_ |= cable(id).down;
}

void Fabric::apply_between_switches(std::size_t fault_index) {
  const Place& place = scenario_.faults[fault_index].place;
  const SwitchId spine = wiring_.spine_at(place.rail.value_or(0), place.pod.value_or(0), *place.spine);
  if (place.uplink) {
    const SwitchId lower = place.leaf ? *place.rail * scenario_.leaves_per_rail + *place.leaf : spine;
    if (const auto felt = felt_at(fault_index, lower)) {
      apply_to_cable({lower, *place.uplink}, *felt);
    }
    return;
  }
  for (SwitchId leaf = 0; leaf < wiring_.leaf_count(); ++leaf) {
    const auto felt = wiring_.spine_above(leaf, *place.spine) == spine ? felt_at(fault_index, leaf) : std::nullopt;
    for (int parallel = 0; felt && parallel < scenario_.cables_per_spine; ++parallel) {
      apply_to_cable({leaf, *place.spine * scenario_.cables_per_spine + parallel}, *felt);
    }
  }
  // A fault inside the spine also costs what leaves it for the core.
  auto felt = felt_at(fault_index, spine);
  if (place.pod && felt && felt->direction == Direction::both) {
    felt->direction = Direction::tx;
    for (int number = 0; number < scenario_.uplinks_per_spine; ++number) {
      apply_to_cable({spine, number}, *felt);
    }
  }
}

void Fabric::apply(std::size_t fault_index) {
  const Fault& fault = scenario_.faults[fault_index];
  if (fault.place.spine) {
    apply_between_switches(fault_index);
    return;
  }
  if (fault.kind->name == "pair") {
    slow_pairs_.push_back(fault);
  }
  const PortId first = id_of(fault.place.node.value_or(0), 0);
  const PortId last = fault.place.node ? id_of(*fault.place.node + 1, 0) : port_count();
  for (PortId id = first; id < last; ++id) {
    if (const auto felt = holds(fault.place, id) ? felt_at(fault_index, id) : std::nullopt) {
      fault.kind->apply(hosts_[node_of(id)], ports_[id], *felt);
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
  return {gbps > 400 || scenario_.machine != MachineType::h100 ? 64.0 : gbps > 200 ? 32.0 : 16.0, 16};
}

PcieLink Fabric::slot_link(PortId id, Hop hop) const {
  const double speed = ports_[hop == Hop::uplink ? pcie_switch_of(id) : id].hops[static_cast<int>(hop)].slot_speed;
  if (speed == 0 && hop == Hop::uplink && scenario_.machine != MachineType::h100) {
    return {32, 16};  // their adapters and GPUs are Gen6, and their CPUs Gen5
  }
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
