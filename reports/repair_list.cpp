#include "reports/repair_list.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>

#include "reports/csv_cells.hpp"
#include "reports/headline.hpp"
#include "support/shell_words.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

void append_piece(std::string& text, std::string_view separator, std::string_view piece) {
  text += text.empty() || piece.empty() ? "" : separator;
  text += piece;
}

/// Plans name these columns in many ways: "rack", "Peer Rack", "cable_label", "Cable ID".
void sort_plan_labels(const std::vector<PlanLabel>& labels, RepairRow& row) {
  std::vector<PlanLabel> further;
  for (const PlanLabel& label : labels) {
    std::string name = to_lower(label.name);
    std::erase_if(name, [](char letter) { return letter == ' ' || letter == '_' || letter == '-'; });
    if (name.ends_with("rack") || name == "racka" || name == "rackb") {
      append_piece(row.rack, " / ", label.value);
    } else if (name.find("label") != std::string::npos || name == "cable" || name == "cableid") {
      append_piece(row.label, " / ", label.value);
    } else {
      further.push_back(label);
    }
  }
  row.further_labels = labels_text(further);
}

}  // namespace

RepairRow row_of(const RepairItem& item) {
  RepairRow row{.check = shell_words(item.check)};
  for (const Finding* finding : item.findings) {
    append_piece(row.codes, " ", code_and_direction(*finding));
    append_piece(row.problem, "; ", finding->summary);
    if (row.action.find(finding->next_step) == std::string::npos) {
      append_piece(row.action, " ", finding->next_step);
    }
  }
  sort_plan_labels(item.labels, row);
  return row;
}

std::vector<std::string> repair_list_caveats(const RunResult& result) {
  std::vector<std::string> caveats;
  if (const auto suspects = std::ranges::count(result.findings, Severity::suspect, &Finding::severity); suspects > 0) {
    caveats.push_back(
        fmt::format("the list has only confirmed faults, and leaves out {}", count_of(suspects, "suspect")));
  }
  if (left_something_untested(result)) {
    caveats.emplace_back("not everything could be tested, so there may be more to repair");
  }
  return caveats;
}

void write_repairs_csv(std::ostream& out, const RunResult& result, std::span<const RepairItem> items) {
  out << "source,kind,part,findings,problem,action,one_end,other_end,rack,label,further_labels,cable_serial,"
         "adapter_serial,chassis_serial,check\n";
  for (const RepairItem& item : items) {
    const RepairRow row = row_of(item);
    out << name_of(result.source) << ',' << name_of(item.kind);
    for (const std::string* cell :
         {&item.part, &row.codes, &row.problem, &row.action, &item.one_end, &item.other_end, &row.rack, &row.label,
          &row.further_labels, &item.cable_serial, &item.adapter_serial, &item.chassis_serial, &row.check}) {
      out << ',' << csv_text(*cell);
    }
    out << '\n';
  }
}

}  // namespace fabric_probe
