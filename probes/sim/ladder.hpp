#pragma once

#include <optional>

#include "probes/sim/traffic.hpp"

namespace fabric_probe::sim {

/// Seven time-outs of 134 ms, as the engine sets them.
inline constexpr Seconds retry_exhaustion{0.94};
inline constexpr int retry_exceeded_status = 12;

struct Breakdown {
  FlowFailure failure;
  Seconds active{0};  // at full rate, before it broke
  Seconds took{0};
};

/// The rung at which a flow that starts at this time fails, if it does.
std::optional<Breakdown> breakdown_of(const Fabric& fabric, const Flow& flow, Seconds start);

/// On RoCE, whether each end can learn the other's Ethernet address. Without it they cannot even connect.
bool neighbours_resolve(const Fabric& fabric, PortId first, PortId second);

}  // namespace fabric_probe::sim
