#include "reports/ticket/sheet.hpp"

#include <fmt/core.h>

#include "support/text.hpp"

namespace fabric_probe {

void Sheet::heading(std::string_view text) {
  blank_line();
  line(text);
}

void Sheet::field(std::string_view label, std::string_view value) {
  if (!value.empty()) {
    paragraph(fmt::format("  {:<15}", label), value);
  }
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

std::string shell_words(const std::vector<std::string>& words) {
  constexpr std::string_view plain = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_=+:,./@%";
  SheetRow quoted;
  for (const std::string& word : words) {
    std::string inner;
    for (const char letter : word) {
      inner += letter == '\'' ? std::string("'\\''") : std::string(1, letter);
    }
    quoted.push_back(!word.empty() && word.find_first_not_of(plain) == std::string::npos ? word : '\'' + inner + '\'');
  }
  return join_known(quoted, " ");
}

}  // namespace fabric_probe
