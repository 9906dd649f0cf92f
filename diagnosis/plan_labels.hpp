#pragma once

#include "record/run_record.hpp"

namespace fabric_probe {

/// Gives each finding on one cable what the cabling plan says of it, such as its rack and label. `result` is the
/// record's own.
void add_plan_labels(const RunRecord& record, RunResult& result);

}  // namespace fabric_probe
