#pragma once

#include <string>

#include "record/result.hpp"
#include "reports/terminal_text.hpp"

// The parts of the table that `fabric-probe optics` words its own way. The result must have a module summary.

namespace fabric_probe {

/// "4 lanes lit, no uncorrected error", the finding's code, or a tally of several ports.
std::string optics_news(const RunResult& result);
/// "(port.txt, read as mlxlink text)".
std::string optics_extent(const RunResult& result);

/// Stands where a probe lists its links: for each port the module, its lanes beside its limits, and the error rates.
void write_optics_tables(TerminalText& terminal, const ModuleSummary& summary);

}  // namespace fabric_probe
