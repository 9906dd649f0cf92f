#pragma once

#include "record/run_record.hpp"
#include "reports/html/page_frame.hpp"

// What only the record knows. Both are bounded, and serve the worst links first. run_data.js names their columns.

namespace fabric_probe {

/// "pairs": for each sending link, what its host-memory flows to each partner showed.
void put_page_pairs(PageData& data, const RunResult& result, const RunRecord& record);

/// "details": a link's adapter, PCIe paths and counter changes.
void put_page_details(PageData& data, const RunResult& result, const RunRecord& record);

}  // namespace fabric_probe
