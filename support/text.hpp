#pragma once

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

/// Safe for a terminal: control characters, direction overrides and invalid UTF-8 become "\xNN".
std::string printable(std::string_view text);

/// "a, b, c and 5 more".
std::string list_some(std::span<const std::string> names, std::size_t most = 4);
/// "1 link", "3 links".
std::string count_of(std::size_t count, std::string_view noun);

}  // namespace fabric_probe
