#pragma once

#include <array>
#include <span>

#include "runner/options/command_line.hpp"

namespace fabric_probe {

enum class Format { table, json, csv, html, prometheus, repairs };
constexpr auto spellings(Format) {
  return std::array{"table", "json", "csv", "html", "prometheus", "repairs"};
}

/// What a verdict can be printed as.
inline constexpr std::array result_formats{Format::table, Format::json,       Format::csv,
                                           Format::html,  Format::prometheus, Format::repairs};
/// What a map or a plan can be printed as.
inline constexpr std::array listing_formats{Format::table, Format::json};

Flag format_flag(std::span<const Format> offered);

/// --format, else the first on offer. Throws InputError.
Format chosen_format(const CommandLine& line, std::span<const Format> offered);

}  // namespace fabric_probe
