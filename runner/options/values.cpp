#include "runner/options/values.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <utility>

#include "support/hostlist.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t longest_quoted_value = 60;

std::string_view without_dashes(std::string_view word) {
  return word.substr(std::min(word.find_first_not_of('-'), word.size()));
}

}  // namespace

double GivenValue::number(double lowest, double highest) const {
  const auto value = parse_number(text);
  if (!value || *value < lowest || *value > highest) {
    throw is_not(fmt::format("a number from {:g} to {:g}", lowest, highest));
  }
  return *value;
}

std::uint64_t GivenValue::whole_number(std::uint64_t lowest, std::uint64_t highest) const {
  const auto value = parse_unsigned(text);
  if (!value || *value < lowest || *value > highest) {
    throw is_not(fmt::format("a whole number from {} to {}", lowest, highest));
  }
  return *value;
}

std::uint64_t GivenValue::bytes(std::uint64_t lowest, std::uint64_t highest) const {
  static constexpr auto unit_shifts = std::to_array<std::pair<std::string_view, int>>(
      {{"", 0}, {"b", 0}, {"k", 10}, {"kb", 10}, {"kib", 10}, {"m", 20}, {"mb", 20}, {"mib", 20}});
  const std::string lower = to_lower(trim(text));
  const std::size_t digits = std::min(lower.find_first_not_of("0123456789"), lower.size());
  const auto count = parse_unsigned(std::string_view(lower).substr(0, digits));
  for (const auto& [unit, shift] : unit_shifts) {
    if (count && unit == trim(std::string_view(lower).substr(digits)) && *count <= highest >> shift &&
        *count << shift >= lowest) {
      return *count << shift;
    }
  }
  throw is_not(fmt::format("a size from {} to {}M bytes, such as 4096, 64K or 1M", lowest, highest / mebibyte));
}

std::vector<std::string> GivenValue::hostlist() const {
  try {
    if (std::vector<std::string> names = HostlistExpander().expand(text); !names.empty()) {
      return names;
    }
  } catch (const HostlistError& error) {
    throw InputError(where, error.what());
  }
  throw is_not("a list of hosts such as n[1-3,7]");
}

InputError GivenValue::not_one_of(std::span<const std::string> choices) const {
  return is_not(fmt::format("one of {}", fmt::join(choices, ", ")));
}

InputError GivenValue::is_not(std::string_view wanted) const {
  return {where, fmt::format("'{}{}' is not {}", text.substr(0, longest_quoted_value),
                             text.size() > longest_quoted_value ? "..." : "", wanted)};
}

std::string suggest_nearest(std::string_view word, std::span<const std::string> known) {
  const std::string typed = to_lower(without_dashes(word).substr(0, longest_quoted_value));
  std::size_t fewest_edits = typed.size() <= 3 ? 2 : 3;
  std::string suggestion;
  for (const std::string& candidate : known) {
    const std::string_view name = without_dashes(candidate);
    const bool abbreviated = typed.size() >= 3 && name.starts_with(typed);
    const bool shuffled = std::ranges::is_permutation(typed, name);
    const std::size_t edits = abbreviated ? 0 : std::min(edit_distance(typed, name), shuffled ? 1 : fewest_edits);
    if (edits < fewest_edits) {
      fewest_edits = edits;
      suggestion = fmt::format("; did you mean '{}'?", candidate);
    }
  }
  return suggestion;
}

}  // namespace fabric_probe
