#include "reports/ticket/sheet.hpp"

#include <fmt/format.h>

#include "reports/headline.hpp"
#include "support/text.hpp"

namespace fabric_probe {

void Sheet::heading(std::string_view text) {
  blank_line();
  line(text);
}

void Sheet::field(std::string_view label, std::string_view value) {
  if (!value.empty()) {
    paragraph(fmt::format("  {:<14} ", label), value);
  }
}

void Sheet::labels(const std::vector<PlanLabel>& plan_labels) {
  std::vector<PlanLabel> shown = plan_labels;
  for (PlanLabel& label : shown) {
    label = redactor_ != nullptr ? redactor_->redact(label) : label;
  }
  field("In the plan", labels_text(shown));
}

void Sheet::table(const SheetRow& headings, const std::vector<SheetRow>& rows) {
  std::vector<GridColumn> columns{{""}};  // the indent
  for (const std::string& title : headings) {
    columns.push_back({title});
  }
  std::vector<GridRow> cells;
  for (const SheetRow& row : rows) {
    GridRow& safe = cells.emplace_back(1);
    for (const std::string& cell : row) {
      safe.push_back({hidden(cell)});
    }
  }
  terminal_.grid(columns, std::move(cells));
}

std::string join_known(const SheetRow& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) {
    text += text.empty() || part.empty() ? "" : separator;
    text += part;
  }
  return text;
}

std::string if_stated(std::string_view label, std::string_view value) {
  return value.empty() ? "" : fmt::format("{} {}", label, value);
}

std::string gbps_or_dash(std::optional<double> gbps) {
  return gbps ? to_text(Gbps{*gbps}) : "-";
}

}  // namespace fabric_probe
