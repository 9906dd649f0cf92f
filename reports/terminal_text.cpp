#include "reports/terminal_text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <ostream>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t paragraph_columns = 110;
constexpr std::size_t widest_aligned_cell = 64;  // one absurd name must not push every row off the screen

std::size_t character_count(std::string_view utf8) {
  return std::ranges::count_if(utf8, [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void TerminalText::blank_line() {
  out_ << '\n';
}

void TerminalText::line(const GridRow& pieces) {
  std::string_view gap;
  for (const InkedText& piece : pieces) {
    if (!piece.text.empty()) {
      out_ << gap << inked({printable(piece.text), piece.ink});
      gap = "  ";
    }
  }
  out_ << '\n';
}

void TerminalText::paragraph(std::string_view prefix, std::string_view text) {
  const std::string safe = printable(text);
  std::size_t column = prefix.size();
  out_ << prefix;
  for (const std::string_view word : split(safe, ' ')) {
    const std::size_t width = character_count(word);
    if (column > prefix.size()) {
      const bool fits = column + 1 + width <= paragraph_columns;
      out_ << (fits ? " " : '\n' + std::string(prefix.size(), ' '));
      column = fits ? column + 1 : prefix.size();
    }
    out_ << word;
    column += width;
  }
  out_ << '\n';
}

void TerminalText::grid(const std::vector<GridColumn>& columns, std::vector<GridRow> rows) {
  GridRow& headings = *rows.emplace(rows.begin());
  for (const GridColumn& column : columns) {
    headings.push_back({column.heading, Ink::bold});
  }
  std::vector<std::size_t> widths(columns.size());
  for (GridRow& row : rows) {
    for (std::size_t at = 0; at < columns.size(); ++at) {
      row[at].text = printable(row[at].text);
      widths[at] = std::max(widths[at], std::min(character_count(row[at].text), widest_aligned_cell));
    }
  }
  for (const GridRow& row : rows) {
    std::string text;
    for (std::size_t at = 0; at < columns.size(); ++at) {
      const std::string padding(widths[at] - std::min(widths[at], character_count(row[at].text)), ' ');
      text += columns[at].right_aligned ? padding + inked(row[at]) : inked(row[at]) + padding;
      text += "  ";
    }
    out_ << std::string_view(text).substr(0, text.find_last_not_of(' ') + 1) << '\n';
  }
}

std::string TerminalText::inked(const InkedText& safe) const {
  constexpr std::array<std::string_view, 5> codes{"", "1", "32", "1;33", "1;31"};
  if (!colour_ || safe.ink == Ink::plain) {
    return safe.text;
  }
  return fmt::format("\x1b[{}m{}\x1b[0m", codes.at(static_cast<std::size_t>(safe.ink)), safe.text);
}

}  // namespace fabric_probe
