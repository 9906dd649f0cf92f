#pragma once

#include <iosfwd>

#include "record/inventory.hpp"
#include "record/result.hpp"

namespace fabric_probe {

struct TableOptions {
  bool all_links = false;  // otherwise a large run folds its healthy links into one line per rail
  bool colour = false;
};

void write_table(std::ostream& out, const RunResult& result, const TableOptions& options);

/// One row per link, then one for each switch link that is blamed. All switch links get a row on request, or where the
/// result has no other links.
void write_csv(std::ostream& out, const RunResult& result, bool all_switch_links = false);

}  // namespace fabric_probe
