#include "probes/sim/switch_counters.hpp"

#include <cmath>
#include <map>

#include "probes/sim/routes.hpp"

namespace fabric_probe::sim {
namespace {

constexpr int lanes_of_a_cable = 4;
constexpr int queries_for_a_port = 4;  // two to discover it, and two for its counters
constexpr double share_of_ports_with_old_errors = 0.05;
constexpr double stray_errors_per_s = 2e-4;  // on a healthy port
constexpr double most_old_errors = 50'000;

int host_port_number(const Fabric& fabric, PortId id) {
  return first_host_port + fabric.seat_of(id) % fabric.scenario().nodes_per_leaf;
}

Leg opposite_of(Leg leg) {
  return {leg.cable, !leg.upward};
}

/// A black hole is a port that discards. Any lesser loss is damage on the way, which the receiving port counts.
bool is_black_hole(const Channel& channel) {
  return channel.loss >= 1;
}

}  // namespace

PortCounts SimulatedSwitches::counts_at_end_of(Leg leg) const {
  const Carried in = traffic_.carried(leg);
  const Carried out = traffic_.carried(opposite_of(leg));
  Dice dice(fabric_.scenario().hardware_seed, Draw::switch_counters, fabric_.wiring().index_of(leg));
  const bool has_history = dice.uniform() < share_of_ports_with_old_errors;
  const auto old_errors = has_history ? static_cast<std::uint64_t>(std::pow(most_old_errors, dice.uniform())) : 0;
  const std::uint64_t old_downs = has_history ? dice.below(4) : 0;
  const auto events = [&](double mean) { return static_cast<std::uint64_t>(mean + dice.uniform()); };
  const std::uint64_t stray_errors = events(stray_errors_per_s * clock_.now.count());
  const std::uint64_t damaged = is_black_hole(fabric_.channel(leg)) ? 0 : dice.poisson(in.lost_packets);
  const auto whole = [](double count) { return static_cast<std::uint64_t>(count); };
  return {.symbol_errors = old_errors + stray_errors + damaged,
          .receive_errors = old_errors / 2 + damaged,
          .integrity_errors = 0,
          .link_recoveries = 0,
          .link_downs = old_downs,
          .transmit_discards = is_black_hole(fabric_.channel(opposite_of(leg))) ? whole(out.lost_packets) : 0,
          .sent_bytes = whole(out.bytes),
          .received_bytes = whole(in.bytes),
          .sent_packets = whole(out.packets),
          .received_packets = whole(in.packets - in.lost_packets)};
}

SwitchSweep SimulatedSwitches::sweep(const SweepScope& scope, Seconds limit) {
  const Wiring& wiring = fabric_.wiring();
  SwitchSweep sweep{.at = clock_.now};
  sweep.nodes.resize(wiring.switch_count());
  std::map<std::pair<std::uint64_t, int>, Leg> leg_into;
  for (SwitchId lower = 0; lower < wiring.lower_switch_count(); ++lower) {
    for (int number = 0; number < wiring.uplink_count(lower); ++number) {
      const SwitchLink link = wiring.link_of({lower, number});
      for (const bool upward : {false, true}) {
        const SwitchLinkEnd& end = upward ? link.other_end : link.one_end;
        const SwitchLinkEnd& far_end = upward ? link.one_end : link.other_end;
        SweptNode& node = sweep.nodes[upward ? wiring.upper_of({lower, number}) : lower];
        node.kind = NodeKind::network_switch;
        node.guid = end.node_guid;
        node.name = end.place.switch_name;
        node.ports.push_back(fabric_.cable({lower, number}).down
                                 ? SweptPort{.number = end.place.port, .state = PortState::down}
                                 : SweptPort{.number = end.place.port,
                                             .peer = {{NodeKind::network_switch, far_end.node_guid, far_end.place}},
                                             .state = PortState::active,
                                             .lanes = lanes_of_a_cable,
                                             .rate = link.rate,
                                             .possible_rate = link.rate});
        leg_into[{end.node_guid, *end.place.port}] = {{lower, number}, upward};
      }
    }
  }
  for (PortId id = 0; id < fabric_.port_count(); ++id) {
    if (const Port& port = fabric_.port(id); port.cabled && !port.down && !port.missing) {
      sweep.nodes[fabric_.leaf_of(id)].ports.push_back(
          {.number = host_port_number(fabric_, id),
           .peer = {{NodeKind::adapter, guid_of(id), {host_name(fabric_.node_of(id)), 1}}},
           .state = PortState::active,
           .rate = port.rate});
    }
  }
  keep_ports_in_scope(scope, sweep);
  for (SweptNode& node : sweep.nodes) {
    for (SweptPort& port : node.ports) {
      if (!port.peer || port.peer->kind != NodeKind::network_switch) {
        continue;
      }
      if (Seconds(static_cast<double>(sweep.queries + queries_for_a_port) / most_switch_queries_per_s) > limit) {
        node.unread_reason = "time ran out; allow more with --deadline";
        continue;
      }
      sweep.queries += queries_for_a_port;
      port.counts = counts_at_end_of(leg_into.at({node.guid, *port.number}));
    }
  }
  sweep.took = Seconds(static_cast<double>(sweep.queries) / most_switch_queries_per_s);
  clock_.now += sweep.took;
  return sweep;
}

/// Switches have these tables even where adaptive routing overrides them.
std::vector<ForwardingPath> SimulatedSwitches::forwarding_paths(std::span<const AdapterPair> pairs, Seconds /*limit*/) {
  std::vector<ForwardingPath> paths;
  for (const auto& [sender_guid, receiver_guid] : pairs) {
    const auto sender = static_cast<PortId>(sender_guid - first_guid);
    const auto receiver = static_cast<PortId>(receiver_guid - first_guid);
    const auto route = fabric_.leaf_of(sender) == fabric_.leaf_of(receiver)
                           ? Route{}
                           : destination_route(fabric_, fabric_.leaf_of(sender), receiver);
    ForwardingPath& path = paths.emplace_back();
    if (route) {
      for (const Leg leg : route->legs()) {
        path.push_back(fabric_.wiring().port_number_at_end(opposite_of(leg)));
      }
      path.push_back(host_port_number(fabric_, receiver));
    }
  }
  return paths;
}

}  // namespace fabric_probe::sim
