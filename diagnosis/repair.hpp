#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "record/repair.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// The `missing-device` finding of the host of a link that the run lacks; else null.
const Finding* finding_on_absent_link(const RunRecord& record, const RunResult& result, std::string_view link_id);

/// What a later run needs in order to say whether this link was repaired. Nothing where no finding names it.
std::optional<EarlierFault> fault_to_check(const RunRecord& record, const RunResult& result, std::string_view link_id);

/// One check for each of the header's earlier faults. `result` is this record's, complete but for the checks.
std::vector<std::shared_ptr<const RepairCheck>> check_repairs(const RunRecord& record, const RunResult& result);

}  // namespace fabric_probe
