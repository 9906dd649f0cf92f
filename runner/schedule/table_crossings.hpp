#pragma once

#include <vector>

#include "probes/switches/switch_collector.hpp"
#include "runner/coordinator.hpp"

namespace fabric_probe {

/// Under static routing a few partners leave many cables idle, and an idle cable shows no loss. These rounds add the
/// flows that the forwarding tables send over the cables, in either direction, that no flow has crossed yet. They use
/// only links that have carried a flow.
std::vector<Round> rounds_over_idle_cables(const RunRecord& record, const SwitchSweep& sweep, SwitchCollector& switches,
                                           Seconds limit);

}  // namespace fabric_probe
