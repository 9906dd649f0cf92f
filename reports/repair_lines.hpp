#pragma once

#include <string>

#include "record/repair.hpp"
#include "reports/terminal_text.hpp"

namespace fabric_probe {

struct RepairWording {
  InkedText outcome;
  std::string earlier;
  std::string cable;
};

RepairWording wording_of(const RepairCheck& check);

/// The table's section for each check after repair.
void write_repair_lines(TerminalText& terminal, const RunResult& result);

}  // namespace fabric_probe
