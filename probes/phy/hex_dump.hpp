#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "probes/phy/module_memory.hpp"

namespace fabric_probe {

/// A dump by ethtool, xxd, hexdump -C, i2cdump or mlxlink, linear or paged. Absent where the text has no rows of
/// hexadecimal bytes. Throws InputError.
std::optional<ModuleMemory> read_hex_dump(std::string_view text, std::string_view source);

/// In the paged form, which `read_hex_dump` reads back.
std::string hex_dump_of(const ModuleMemory& memory);

}  // namespace fabric_probe
