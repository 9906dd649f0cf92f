#pragma once

#include <cstddef>
#include <vector>

#include "record/physical.hpp"

namespace fabric_probe {

inline constexpr std::size_t most_module_lanes = 32;

/// Every format has room for more than a module fills in. This drops the zeros that stand for "no monitor" or
/// "no limit", and marks the lanes that are not in use. `laser_bias` is by lane, in any unit; it may be empty.
void settle_module(ModuleReading& module, const std::vector<double>& laser_bias);

}  // namespace fabric_probe
