#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/enum_names.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {

/// What a user wrote for one setting. Each reading throws InputError, starting with `where`, for a bad value.
struct GivenValue {
  std::string where;  // "--qps", or "FILE:LINE: qps"
  std::string text;

  double number(double lowest, double highest) const;
  std::uint64_t whole_number(std::uint64_t lowest, std::uint64_t highest) const;
  /// "4096", "64K", "1MiB": the suffixes are powers of 1024.
  std::uint64_t bytes(std::uint64_t lowest, std::uint64_t highest) const;
  /// The names in "n[1-3,7],gpu9"; at least one.
  std::vector<std::string> hostlist() const;

  template <SpelledEnum Enum>
  Enum choice() const {
    if (const auto chosen = enum_named<Enum>(to_lower(text))) {
      return *chosen;
    }
    constexpr auto names = spellings(Enum{});
    throw not_one_of(std::vector<std::string>(names.begin(), names.end()));
  }

  InputError not_one_of(std::span<const std::string> choices) const;
  /// "WHERE: 'TEXT' is not WANTED".
  InputError is_not(std::string_view wanted) const;
};

/// "; did you mean 'X'?" where one of the known words is close, else nothing.
std::string suggest_nearest(std::string_view word, std::span<const std::string> known);

}  // namespace fabric_probe
