#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "record/physical.hpp"
#include "support/input.hpp"

namespace fabric_probe {

inline constexpr std::size_t saved_reading_limit_bytes = 4 * mebibyte;
inline constexpr std::size_t saved_reading_limit_ports = 4096;

/// The output of mlxlink, `ethtool -m` or `ethtool -S` for one or more ports, or an EEPROM dump, told apart by content.
/// Throws InputError.
ModuleSummary parse_saved_reading(std::string bytes, std::string_view source);

/// Such a file, or a folder of 128-byte pages: lower.bin, page00h.bin and so on.
ModuleSummary read_saved_reading(const std::filesystem::path& path);

}  // namespace fabric_probe
