#pragma once

#include <iosfwd>
#include <span>

#include "record/repair_list.hpp"

namespace fabric_probe {

struct RunRecord;

/// One self-contained HTML file. Without the record it has no pair matrix, paths or counters.
void write_page(std::ostream& out, const RunResult& result, const RunRecord* record,
                std::span<const RepairItem> repairs = {});

}  // namespace fabric_probe
