#pragma once

#include <memory>

#include "probes/sim/fabric.hpp"
#include "record/snapshot.hpp"

namespace fabric_probe::sim {

/// What FEC cannot repair, InfiniBand resends on the link, which costs bandwidth; Ethernet drops the packet.
void impair_by_dim_lane(Port& port, LinkLayer link_layer);

/// What root reads from a port with a dim lane; null for any other port. `now` counts from the run's start.
std::shared_ptr<const PhysicalReading> read_dim_lane(const Fabric& fabric, PortId id, Seconds now,
                                                     Seconds since_first_flow);

}  // namespace fabric_probe::sim
