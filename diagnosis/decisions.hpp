#pragma once

#include "record/decisions.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// Only a confirmed fault that lies in a host excludes it. Hosts are in natural order.
SchedulingDecision decide_scheduling(const RunResult& result);

/// A return needs a hardware fault in this very link, confirmed on measured hardware. `result` is the record's own.
ReturnDecision decide_return(const RunRecord& record, const RunResult& result, LinkIndex link);

}  // namespace fabric_probe
