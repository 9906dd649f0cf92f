#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Delimited text as tools and spreadsheets write it.

namespace fabric_probe {

/// Walks the rows of text with "\n" line ends. A space as the separator stands for any run of blanks.
class CsvRows {
 public:
  CsvRows(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  /// False at the end of the text.
  bool next();
  /// Unquoted and trimmed.
  const std::vector<std::string>& cells() const { return cells_; }
  std::size_t line() const { return line_; }

 private:
  std::string take_cell();
  std::optional<std::string> take_quoted_cell();

  std::string_view rest_;
  char separator_;
  std::vector<std::string> cells_;
  std::size_t line_ = 0;
  std::size_t next_line_ = 1;
};

enum class DecimalMark { unknown, point, comma };

/// What a number shows of its locale: "12,5" and "1.234,5" have a decimal comma, and "1,234" could have either.
DecimalMark decimal_mark_of(std::string_view number);

/// Allows the other mark, spaces or apostrophes between groups of thousands.
std::optional<double> parse_local_number(std::string_view text, DecimalMark mark);

}  // namespace fabric_probe
