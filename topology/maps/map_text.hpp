#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>

#include "support/input.hpp"

namespace fabric_probe {

/// Longer than any host, switch or port name, and short enough to be copied into every cable.
inline constexpr std::size_t longest_map_name = 255;

/// Walks the lines of a map, trimmed, and words the errors in them.
class MapLines {
 public:
  MapLines(std::string_view text, std::string_view file_name, std::string_view noun = "map")
      : rest_(text), file_name_(file_name), noun_(noun) {}

  /// False at the end of the text. Blank lines are passed over.
  bool next();
  std::string_view text() const { return line_; }
  std::size_t number() const { return number_; }
  bool is_last() const;
  /// It is the last, and has no line end.
  bool is_unterminated() const { return unterminated_; }
  /// It is unterminated, and no more than the start of one of these.
  bool stops_inside(std::initializer_list<std::string_view> lower_case_words) const;

  InputError error(std::string_view cause) const { return {file_name_, number_, cause}; }
  InputError truncated(std::string_view inside) const;
  /// Truncated where this is the last line, and otherwise damaged.
  InputError unreadable(std::string_view what) const;

 private:
  std::string_view rest_;
  std::string_view file_name_;
  std::string_view noun_;
  std::string_view line_;
  std::size_t number_ = 0;
  bool unterminated_ = false;
};

/// Takes a line apart from the left. Blanks before each piece are optional, since terminals drop tabs.
class LineScanner {
 public:
  explicit LineScanner(std::string_view line) : rest_(line) {}

  bool take(std::string_view literal);
  std::optional<std::uint64_t> number(int base = 10);
  std::string_view word();
  /// What stands between the two, where `opening` comes next.
  std::optional<std::string_view> enclosed(char opening, char closing);
  std::string_view rest() const;

 private:
  std::string_view rest_;
};

/// "0x0002c903007b78b0", with or without the "0x", or in groups as sysfs has it.
std::optional<std::uint64_t> parse_map_guid(std::string_view text);

}  // namespace fabric_probe
