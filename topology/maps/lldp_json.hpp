#pragma once

#include <string_view>
#include <vector>

#include "record/fabric_map.hpp"

namespace fabric_probe {

/// What `lldpcli -f json show neighbors` prints, or `-f json0`. Each cable's `device` is a network interface. One that
/// hears several switches is left out. Throws InputError.
std::vector<Cable> parse_lldp_neighbours(std::string_view text, std::string_view source_name);

}  // namespace fabric_probe
