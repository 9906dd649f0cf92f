#include "runner/options/format.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "runner/options/values.hpp"

namespace fabric_probe {
namespace {

std::vector<std::string> format_names(std::span<const Format> formats) {
  std::vector<std::string> names;
  for (const Format format : formats) {
    names.emplace_back(name_of(format));
  }
  return names;
}

}  // namespace

Flag format_flag(std::span<const Format> offered) {
  const auto names = format_names(offered);
  return {"format", "NAME", fmt::format("one of {} (default {})", fmt::join(names, ", "), names.front())};
}

Format chosen_format(const CommandLine& line, std::span<const Format> offered) {
  const auto text = line.value("format");
  if (!text) {
    return offered.front();
  }
  const auto format = enum_named<Format>(to_lower(*text));
  if (!format || std::ranges::count(offered, *format) == 0) {
    throw GivenValue{"--format", *text}.not_one_of(format_names(offered));
  }
  return *format;
}

}  // namespace fabric_probe
