#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe {

/// The part of a saved text that is about one port.
struct PortSection {
  std::string name;  // from a command line or heading before it, and pdsh's prefix; may be empty
  std::string text;
  std::size_t first_line = 1;
  std::string complaint;  // where it holds no reading: the tool's error
};

/// Cuts where a command line or heading names another device, or where a tool's output begins again. Empty where the
/// text holds no output of mlxlink or ethtool.
std::vector<PortSection> split_into_ports(std::string_view text);

/// "-E- Failed to open device", "Cannot get module EEPROM information: ...".
bool is_tool_complaint(std::string_view line);

}  // namespace fabric_probe
