#pragma once

#include "record/result.hpp"
#include "reports/terminal_text.hpp"

namespace fabric_probe {

/// The table's section for each check after repair.
void write_repair_lines(TerminalText& terminal, const RunResult& result);

}  // namespace fabric_probe
