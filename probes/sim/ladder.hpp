#pragma once

#include <optional>

#include "probes/sim/traffic.hpp"

namespace fabric_probe::sim {

/// The small writes, latency test and warm-up before the timed window.
inline constexpr Seconds lead_in{0.08};
/// Seven time-outs of 67 ms.
inline constexpr Seconds retry_exhaustion{0.47};
inline constexpr int retry_exceeded_status = 12;

struct Breakdown {
  FlowFailure failure;
  Seconds active{0};  // at full rate, before it broke
  Seconds took{0};
};

/// The rung at which a flow that starts at this time fails, if it does.
std::optional<Breakdown> breakdown_of(const Fabric& fabric, const Flow& flow, Seconds start);

/// The share of packets that are lost on the way.
double loss_between(const Fabric& fabric, PortId from, PortId to);

}  // namespace fabric_probe::sim
