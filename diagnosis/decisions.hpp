#pragma once

#include "record/decisions.hpp"
#include "record/history.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// Only a confirmed fault that lies in a host excludes it. Hosts are in natural order.
/// At most `drain_share` of the nodes, rounded up, are drained.
SchedulingDecision decide_scheduling(const RunResult& result, double drain_share = Thresholds{}.drain_share);
/// The same for the fleet. A host is repaired for a week after its last fault was cleared.
SchedulingDecision decide_scheduling(const History& history, double drain_share);

/// Fills in the good hosts and those to avoid. A suspicion counts, since passing over a node costs little.
void sort_out_nodes(const RunResult& result, SchedulingDecision& decision);

/// A return needs a hardware fault in this very link, confirmed on measured hardware. `result` is the record's own.
ReturnDecision decide_return(const RunRecord& record, const RunResult& result, LinkIndex link);

}  // namespace fabric_probe
