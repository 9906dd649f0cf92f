#pragma once

#include "record/flow.hpp"
#include "record/flow_control.hpp"

namespace fabric_probe {

/// What a port's Ethernet counters say about the one flow, or incast, that ran between two readings. Where they show
/// how the packets of a bond went, that overrules the member that `detail` has from pinning.
void add_port_counts(const FlowControlReading& before, const FlowControlReading& after, FlowRole role,
                     EndDetail& detail);

}  // namespace fabric_probe
