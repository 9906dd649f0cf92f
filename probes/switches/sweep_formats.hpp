#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "probes/switches/saved_sweeps.hpp"

// One reader for each kind of saved reading. Each throws InputError.

namespace fabric_probe {

bool is_query_errors_line(std::string_view line);
SwitchSweep parse_query_errors(std::string_view text, std::string_view file_name);

bool is_diagnet_database_line(std::string_view line);
SavedSweeps parse_diagnet_database(std::string_view text, std::string_view file_name);

/// The separator, where the line is the header of a table of ports.
std::optional<char> port_table_separator(std::string_view line);
SavedSweeps parse_port_table(std::string_view text, char separator, std::string_view file_name);

/// The first column with one of these titles, which stand between spaces in lower case and without punctuation.
std::optional<std::size_t> column_titled(std::span<const std::string> titles, std::string_view wanted);

/// A counter as some tool names it.
struct TitledCount {
  PortCount member = nullptr;
  std::uint64_t unit = 1;  // InfiniBand counts data in words of 4 bytes
};
std::optional<TitledCount> count_titled(std::string_view title);

/// The columns of a table that hold counts or error rates.
class FigureColumns {
 public:
  explicit FigureColumns(std::span<const std::string> titles);

  bool holds_errors() const;
  /// `cells` has one for each title. Returns the column of a cell that is neither a number nor marked as missing.
  std::optional<std::size_t> read(std::span<const std::string> cells, SweptPort& port) const;

 private:
  std::vector<std::pair<std::size_t, TitledCount>> counts_;
  std::vector<std::pair<std::size_t, std::optional<double> SweptPort::*>> error_rates_;
};

/// Decimal, hexadecimal after "0x", or as a spreadsheet shows it.
std::optional<std::uint64_t> parse_table_count(std::string_view cell);

}  // namespace fabric_probe
