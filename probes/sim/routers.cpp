#include "probes/sim/routers.hpp"

#include <algorithm>
#include <stdexcept>

#include "probes/sim/inventory.hpp"
#include "record/addressing.hpp"

namespace fabric_probe::sim {
namespace {

constexpr Seconds icmp_answer_time{0.002};  // through a switch's CPU
constexpr Seconds icmp_interval{1};
constexpr int icmp_burst = 6;
constexpr int initial_hop_limit = 64;

}  // namespace

SimulatedRouters::SimulatedRouters(const Fabric& fabric, std::vector<PortId> ports, IcmpBuckets& buckets, Seconds start,
                                   Seconds fault_time)
    : fabric_(fabric), ports_(std::move(ports)), buckets_(buckets), now_(start), fault_time_(fault_time) {}

std::optional<PortId> SimulatedRouters::owner_of(const Gid& address) const {
  const int node = (address[14] << 8 | address[15]) - 1;
  if (!is_ipv4_mapped(address) || node < 0 || node >= fabric_.scenario().nodes) {
    return std::nullopt;
  }
  for (PortId id = fabric_.id_of(node, 0); id < fabric_.id_of(node + 1, 0); ++id) {
    if (fabric_.rail_of(id) == address[13]) {
      return id;
    }
  }
  return std::nullopt;
}

std::optional<std::string> SimulatedRouters::send(const TracePacket& packet) {
  const PortId from = ports_.at(packet.port);
  if (fabric_.scenario().link_layer != LinkLayer::ethernet) {
    return "the port does not use RoCE v2";
  }
  if (fabric_.down_during(from, fault_time_, fault_time_)) {
    return "sendto: Network is unreachable";
  }
  const auto& settings = fabric_.host(fabric_.node_of(from)).nccl_settings;
  const auto to = owner_of(packet.peer);
  if (!to || (!settings.empty() && choose_gid_index(LinkLayer::ethernet, gids_of(fabric_, from), settings) !=
                                       fabric_.port(from).routable_gid_index)) {
    return "the address is not routable";
  }
  if (auto answer = answer_to(packet, from, *to)) {
    answer->serial = packet.serial;
    on_their_way_.emplace_back(now_ + icmp_answer_time, std::move(*answer));
  }
  return std::nullopt;
}

std::vector<TraceAnswer> SimulatedRouters::receive(Seconds until) {
  now_ = std::max(now_, on_their_way_.empty() ? until : std::min(until, on_their_way_.front().first));
  std::vector<TraceAnswer> answers;
  auto next = on_their_way_.begin();
  for (; next != on_their_way_.end() && next->first <= now_; ++next) {
    answers.push_back(std::move(next->second));
  }
  on_their_way_.erase(on_their_way_.begin(), next);
  return answers;
}

/// Adaptive routing spreads only RoCE data: a trace is hashed like any other UDP packet, and looks stable.
std::optional<Route> SimulatedRouters::route_taken(const TracePacket& packet, PortId from, PortId to,
                                                   Dice& luck) const {
  const Scenario& scenario = fabric_.scenario();
  if (scenario.isolated_rails && fabric_.rail_of(from) != fabric_.rail_of(to)) {
    return std::nullopt;
  }
  if (scenario.destination_routing) {
    return destination_route(fabric_, fabric_.leaf_of(from), to);
  }
  const Dice hash = scenario.routers.spray ? Dice(luck.next())
                    : packet.queue_pair    ? hash_of(fabric_, from, to, packet.flow_label, *packet.queue_pair)
                                           : Dice(scenario.hardware_seed, Draw::trace, from, to, packet.flow_label);
  return hashed_route(fabric_, fabric_.leaf_of(from), fabric_.leaf_of(to), hash);
}

bool SimulatedRouters::survives(std::span<const Leg> legs, Dice& luck) const {
  return std::ranges::all_of(legs, [&](Leg leg) { return luck.uniform() > fabric_.channel(leg).loss; });
}

bool SimulatedRouters::may_answer(PortId source, int answerer) {
  Seconds& full_at = buckets_.try_emplace({source, answerer}, now_).first->second;
  if (full_at - now_ > icmp_interval * (icmp_burst - 1) + Micros{1}) {
    return false;
  }
  full_at = std::max(full_at, now_) + icmp_interval;
  return true;
}

std::optional<TraceAnswer> SimulatedRouters::answer_to(const TracePacket& packet, PortId from, PortId to) {
  Dice luck(fabric_.scenario().seed, Draw::trace, from, packet.serial);
  const Port& port = fabric_.port(from);
  if (luck.uniform() <= std::max({port.tx.loss, port.rx.loss, port.beyond.loss})) {
    return std::nullopt;
  }
  // A leaf bridges between its own hosts.
  const bool routed = fabric_.leaf_of(from) != fabric_.leaf_of(to);
  if (routed && packet.hop_limit == 1) {
    return answer_of_router(from, {}, luck);
  }
  const auto route = routed ? route_taken(packet, from, to, luck) : Route{};
  if (!route) {
    return std::nullopt;
  }
  const auto crossed = route->legs().first(std::min<std::size_t>(route->length, packet.hop_limit - 1));
  const bool reaches_last_leaf = routed && crossed.size() == route->length;
  if (!survives(crossed, luck) || (reaches_last_leaf && luck.uniform() <= fabric_.port(to).beyond.loss)) {
    return std::nullopt;
  }
  if (routed && static_cast<std::size_t>(packet.hop_limit) <= route->length + 1) {
    return answer_of_router(from, crossed, luck);
  }
  if (packet.queue_pair) {
    throw std::logic_error("a trace's RoCE packet reached an adapter");
  }
  return answer_of_peer(from, to, crossed, luck);
}

std::optional<TraceAnswer> SimulatedRouters::answer_of_peer(PortId from, PortId to, std::span<const Leg> crossed,
                                                            Dice& luck) {
  const Port& peer = fabric_.port(to);
  const auto silent_from = fabric_.host(fabric_.node_of(to)).silent_from;
  if (fabric_.down_during(to, fault_time_, fault_time_) || (silent_from && *silent_from <= fault_time_) ||
      luck.uniform() <= std::max(peer.rx.loss, peer.tx.loss) || !may_answer(from, -1 - static_cast<int>(to))) {
    return std::nullopt;
  }
  const auto back = crossed.empty() ? Route{}
                                    : hashed_route(fabric_, fabric_.leaf_of(to), fabric_.leaf_of(from),
                                                   Dice(fabric_.scenario().hardware_seed, Draw::trace, to, from));
  if (!back || !survives(back->legs(), luck)) {
    return std::nullopt;
  }
  const int routers = crossed.empty() ? 0 : static_cast<int>(back->length) + 1;
  return TraceAnswer{.from_peer = true, .hop_limit_left = initial_hop_limit - routers};
}

std::optional<TraceAnswer> SimulatedRouters::answer_of_router(PortId from, std::span<const Leg> crossed, Dice& luck) {
  const Wiring& wiring = fabric_.wiring();
  const Routers& routers = fabric_.scenario().routers;
  const SwitchId home = fabric_.leaf_of(from);
  const SwitchId router = crossed.empty()         ? home
                          : crossed.back().upward ? wiring.upper_of(crossed.back().cable)
                                                  : crossed.back().cable.lower;
  if (routers.silent == SilentRouters::all || (routers.silent == SilentRouters::spines && !wiring.is_leaf(router)) ||
      !may_answer(from, router)) {
    return std::nullopt;
  }
  if (crossed.empty()) {
    return TraceAnswer{.router = {wiring.gateway_address(home)}};
  }
  // An ICMP error has no ports to hash, so all from one address to this source return by one route. A leaf's may take
  // any spine; a spine's or core switch's stays in its plane.
  const Leg entry = crossed.back();
  Route back;
  if (wiring.is_leaf(router)) {
    const Dice hash(fabric_.scenario().hardware_seed, Draw::trace, from, router,
                    routers.unnumbered || routers.answer_from_exit ? 0 : entry.cable.number);
    back = hashed_route(fabric_, router, home, hash).value_or(back);
  } else {
    for (const Leg leg : crossed) {
      back.all_legs[back.length++] = {leg.cable, !leg.upward};
    }
  }
  if (!survives(back.legs(), luck)) {
    return std::nullopt;
  }
  const Leg named = routers.answer_from_exit && wiring.is_leaf(router) && back.length > 0
                        ? Leg{back.legs().front().cable, false}
                        : entry;
  return TraceAnswer{.router = {routers.unnumbered ? wiring.loopback_address(router) : wiring.address_at_end(named),
                                routers.name_ports ? router_port_name(wiring.port_number_at_end(entry)) : ""}};
}

}  // namespace fabric_probe::sim
