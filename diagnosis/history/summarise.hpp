#pragma once

#include "record/run_record.hpp"
#include "record/run_summary.hpp"

namespace fabric_probe {

/// `result` is the record's own. The summary refers to neither afterwards.
RunSummary summarise(const RunRecord& record, const RunResult& result);

}  // namespace fabric_probe
