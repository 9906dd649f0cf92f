#pragma once

#include <iosfwd>
#include <span>
#include <string>
#include <vector>

#include "record/repair_list.hpp"

namespace fabric_probe {

/// A repair as text, for the CSV and the page alike. What is unknown is empty.
struct RepairRow {
  std::string codes;    // "lossy:tx flapping"
  std::string problem;  // the findings' summaries
  std::string action;
  std::string rack;
  std::string label;
  std::string further_labels;
  std::string check;
};

RepairRow row_of(const RepairItem& item);

/// What a reader of the list alone would miss: suspects, and that the run was incomplete.
std::vector<std::string> repair_list_caveats(const RunResult& result);

/// A header, and one row for each item.
void write_repairs_csv(std::ostream& out, const RunResult& result, std::span<const RepairItem> items);

}  // namespace fabric_probe
