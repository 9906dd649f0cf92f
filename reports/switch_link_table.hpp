#pragma once

#include <vector>

#include "record/result.hpp"
#include "reports/terminal_text.hpp"

namespace fabric_probe {

/// Worst first, and in natural order within a status. They point into the result.
std::vector<const SwitchLinkResult*> switch_links_worst_first(const RunResult& result, LinkStatus best_wanted);

/// A large fabric folds the cables that nobody blames into a line for each status, unless `all_links`.
void write_switch_link_table(TerminalText& terminal, const RunResult& result, bool all_links);

}  // namespace fabric_probe
