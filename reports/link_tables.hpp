#pragma once

#include <span>

#include "record/result.hpp"
#include "reports/link_lines.hpp"
#include "reports/terminal_text.hpp"

namespace fabric_probe {

Ink status_ink(LinkStatus status);

/// The per-link table, then one for each further kind of figure that the run measured.
void write_link_tables(TerminalText& terminal, const RunResult& result, std::span<const LinkLine> lines);

}  // namespace fabric_probe
