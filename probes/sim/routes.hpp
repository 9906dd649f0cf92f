#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "probes/sim/dice.hpp"
#include "probes/sim/traffic.hpp"

// Which way each QP's packets go between the leaves, and what they meet on the way.

namespace fabric_probe::sim {

/// Switches route each direction for itself, so acknowledgements seldom return the way that the data went.
enum class Way { data, acknowledgements };

/// The cables from one leaf to another: two, or four through the core.
struct Route {
  std::array<Leg, 4> all_legs;
  std::size_t length = 0;

  std::span<const Leg> legs() const { return {all_legs.data(), length}; }
};

bool crosses_spines(const Fabric& fabric, const Flow& flow);
/// Whether some route between its leaves has a faulty cable, be that its own route or not.
bool meets_faulty_uplinks(const Fabric& fabric, const Flow& flow);

/// What switches hash of a RoCE packet. `queue_pair` counts only where they hash that too.
Dice hash_of(const Fabric& fabric, PortId from, PortId to, std::uint32_t label, std::uint64_t queue_pair);
/// The route that a hash picks between two different leaves. Absent where nothing joins them.
std::optional<Route> hashed_route(const Fabric& fabric, SwitchId from, SwitchId to, Dice hash);
/// The one route from another leaf to a port, under `destination_routing`.
std::optional<Route> destination_route(const Fabric& fabric, SwitchId from, PortId to);

/// For a flow that crosses the spines. Absent where nothing joins its leaves. Adaptive routing makes one pool of a
/// leaf's uplinks, and one of a pod's; the first cable of each stands for it.
std::optional<Route> route_of(const Fabric& fabric, const Flow& flow, int queue_pair, Way way);

/// The room for data on a leg of `route_of`, in healthy cables. Without `as_it_is`, a slow cable counts in full.
double width_of(const Fabric& fabric, Leg leg, bool as_it_is);

struct Passage {
  Leg leg;
  double share = 1;  // of the QP's packets
};

/// Every cable that a QP's packets cross. None where nothing joins its leaves.
std::vector<Passage> passages_of(const Fabric& fabric, const Flow& flow, int queue_pair, Way way);

/// Shares of packets, over a flow's QPs.
struct Loss {
  double mean = 0;
  double worst = 0;
};

Loss loss_of(const Fabric& fabric, const Flow& flow, Way way);
/// In the two hosts' cables and leaves, whatever the route between them.
double loss_at_the_ends(const Fabric& fabric, PortId from, PortId to);

/// In cables and switches, for the signal QP, which carries the latency test.
Micros delay_of(const Fabric& fabric, const Flow& flow, Way way);

}  // namespace fabric_probe::sim
