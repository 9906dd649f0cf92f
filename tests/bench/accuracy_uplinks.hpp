#pragma once

#include <string_view>
#include <vector>

#include "tests/bench/accuracy_sections.hpp"

namespace fabric_probe::bench {

std::vector<std::string_view> uplink_kinds();

/// One bad cable among 256 between switches, on each kind of fabric.
bool one_bad_uplink(const Campaign& campaign);

/// Healthy fabrics, held to the oversubscription that they were built with, and leaves that have lost uplinks.
bool uplink_capacity(const Campaign& campaign);

}  // namespace fabric_probe::bench
