#pragma once

#include <string>
#include <vector>

#include "record/repair_list.hpp"

namespace fabric_probe {

struct RunRecord;

/// One item for each part with a confirmed fault, in the order of the findings. Congestion is nothing to repair.
/// `record` may be null, and adds the serials and the run's options; `saved_run` is its folder, or empty.
std::vector<RepairItem> list_repairs(const RunResult& result, const RunRecord* record, const std::string& saved_run);

/// For a confirmed hardware fault.
TrialPlan trials_for(const Finding& finding);

}  // namespace fabric_probe
