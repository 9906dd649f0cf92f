#pragma once

#include <memory>
#include <optional>
#include <string_view>
#include <vector>

#include "diagnosis/history/proof.hpp"
#include "record/repair.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// The `missing-device` finding of the host of a link that the run lacks; else null.
const Finding* finding_on_absent_link(const RunRecord& record, const RunResult& result, std::string_view link_id);

/// What a later run needs in order to say whether this link was repaired. Nothing where no finding names it.
std::optional<EarlierFault> fault_to_check(const SummaryView& view, std::string_view link_id);

/// Adds to `fault` whatever else this finding names on the same host.
void note_other_fault(const Finding& finding, EarlierFault& fault);

/// Adds a fault for each port that was sound beside a link under repair, and is now down or at a lower rate.
void blame_disturbed_neighbours(const RunRecord& record, RunResult& result);

/// One check for each of the header's earlier faults. `result` is this record's, complete but for the checks.
std::vector<std::shared_ptr<const RepairCheck>> check_repairs(const RunRecord& record, const RunResult& result);

}  // namespace fabric_probe
