#pragma once

#include <vector>

#include "record/switch_sweep.hpp"
#include "reports/ticket/sheet.hpp"

namespace fabric_probe {

/// The ports of this end's switch that the run has readings of: the end's own where it names one, else all.
std::vector<SwitchLinkEnd> ports_with_readings(const RunRecord& record, const SwitchLinkEnd& end);

/// One port's state, counters and error rates, with a column for each reading.
void write_switch_readings(Sheet& sheet, const RunRecord& record, const SwitchLinkEnd& port);

}  // namespace fabric_probe
