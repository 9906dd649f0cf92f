#pragma once

#include <vector>

#include "probes/phy/labelled_lines.hpp"
#include "record/physical.hpp"

namespace fabric_probe {

bool is_ethtool_module_text(const LabelledLines& lines);
/// What `ethtool -m` prints. Throws InputError.
ModuleReading read_ethtool_module(const LabelledLines& lines);

/// The counters of `ethtool -S` among the lines; none where they are something else. Throws InputError.
std::vector<Statistic> read_ethtool_statistics(const LabelledLines& lines);

}  // namespace fabric_probe
