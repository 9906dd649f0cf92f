#pragma once

#include <optional>

#include "probes/sim/traffic.hpp"

// Which way each QP's packets go between the leaves, and what they meet on the way.

namespace fabric_probe::sim {

/// Switches route each direction for itself, so acknowledgements seldom return the way that the data went.
enum class Way { data, acknowledgements };

bool crosses_spines(const Fabric& fabric, const Flow& flow);
/// Whether it crosses the spines from or to a leaf with a faulty uplink, on its own route or not.
bool meets_faulty_uplinks(const Fabric& fabric, const Flow& flow);

/// For a flow that crosses the spines. Absent where no spine joins its leaves. Adaptive routing makes a leaf's uplinks
/// one pool, which has the number 0.
std::optional<int> spine_of(const Fabric& fabric, const Flow& flow, int queue_pair, Way way);

/// Room for data, in healthy cables.
struct Width {
  double up = 1;
  double down = 1;
};

/// Without `as_they_are`, an uplink that is slow counts in full.
Width width_through(const Fabric& fabric, const Flow& flow, int spine, bool as_they_are);

/// Shares of packets, over a flow's QPs.
struct Loss {
  double mean = 0;
  double worst = 0;
};

Loss loss_of(const Fabric& fabric, const Flow& flow, Way way);
/// In the two hosts' cables and leaves, whatever the route between them.
double loss_at_the_ends(const Fabric& fabric, PortId from, PortId to);

/// In cables and switches, for the signal QP, which carries the latency test and has a route of its own.
Micros delay_of(const Fabric& fabric, const Flow& flow, Way way);

}  // namespace fabric_probe::sim
