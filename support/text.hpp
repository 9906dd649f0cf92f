#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
/// Keeps empty pieces. The views point into `text`.
std::vector<std::string_view> split(std::string_view text, char separator);

/// The whole text, blanks aside, as a number. Base 16 accepts a leading "0x".
std::optional<std::uint64_t> parse_unsigned(std::string_view text, int base = 10);
/// As above; NaN and infinity are refused.
std::optional<double> parse_number(std::string_view text);

/// Orders "n2" before "n10".
bool natural_less(std::string_view a, std::string_view b);

/// The fewest insertions, deletions and replacements of a byte that turn one text into the other. Past `most` it
/// stops counting, and gives some larger number.
std::size_t edit_distance(std::string_view a, std::string_view b, std::size_t most = SIZE_MAX);

/// Safe for a terminal: control characters, direction overrides and invalid UTF-8 become "\xNN".
std::string printable(std::string_view text);

/// "a, b, c and 5 more".
std::string list_some(std::span<const std::string> names, std::size_t most = 4);
/// "1 link", "3 links".
std::string count_of(std::size_t count, std::string_view noun);
/// "18.4%" for a share of 0.184.
std::string percent(double share, int decimals);
std::string percent(std::floating_point auto share) {
  return percent(share, 1);
}

}  // namespace fabric_probe
