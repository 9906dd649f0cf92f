#pragma once

#include <string>
#include <string_view>

namespace fabric_probe {

/// Drops the colour and cursor codes that a capture of a terminal holds.
std::string without_colours(std::string_view text);

}  // namespace fabric_probe
