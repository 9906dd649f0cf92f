#pragma once

#include <cstddef>
#include <vector>

#include "probes/phy/labelled_lines.hpp"
#include "record/physical.hpp"

namespace fabric_probe {

inline constexpr std::size_t most_module_lanes = 32;

/// Whether the module's type has a use for all four lanes. One of a single or two wavelengths leaves the rest dark.
enum class LaneUse { all, maybe_fewer };

/// From the lines that name the module's type, such as "100G Base-SR4". With none, every lane counts.
LaneUse lane_use_of_type(const LabelledLines& lines, std::string_view label);

/// Whether the module says that it measures what it sends. If so, zero is darkness.
enum class TxMonitor { unstated, declared };

/// From ethtool's "0x01 (ModuleLowPwr)" or mlxlink's "LowPwr state".
ModuleState module_state_named(std::string_view text);

/// Every format has room for more than a module fills in. This drops the zeros that stand for "no monitor" or
/// "no limit", and marks the lanes that are not in use. `laser_bias` is by lane, in any unit; it may be empty.
void settle_module(ModuleReading& module, const std::vector<double>& laser_bias, LaneUse use, TxMonitor tx_monitor);

}  // namespace fabric_probe
