#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <string>
#include <string_view>

#include "record/physical.hpp"

// A module's EEPROM, laid out by SFF-8636, CMIS or SFF-8472. What reads input throws InputError.

namespace fabric_probe {

inline constexpr std::size_t module_page_bytes = 128;

/// Bytes 0-127 are always the same; bytes 128-255 come from the chosen page. An SFP's second address, which holds its
/// monitors, is kept as pages 1 and 2, where a linear dump has it.
struct ModuleMemory {
  std::string lower;
  std::map<int, std::string> pages;
};

/// From the lower page on, as `ethtool -m raw on` and the optoe driver give it.
ModuleMemory split_linear_dump(std::string_view bytes, std::string_view source);

/// Sets `reading.module`, and lists what the memory does not hold.
void decode_module_memory(const ModuleMemory& memory, std::string_view source, PhysicalReading& reading);
/// "SFF-8636", "CMIS" or "SFF-8472".
std::string_view module_standard(const ModuleMemory& memory, std::string_view source);

struct MemorySpan {
  int page = 0;
  std::size_t offset = 0;
  std::size_t length = 0;       // within one half of the page
  bool second_address = false;  // an SFP's monitors
};
/// Returns exactly the span's bytes, or throws std::system_error.
using ModuleBus = std::function<std::string(const MemorySpan&)>;

/// Reads the pages that decoding needs. Reading a latched flag clears it, so those bytes are left as zeros.
ModuleMemory fetch_module_memory(const ModuleBus& bus);

}  // namespace fabric_probe
