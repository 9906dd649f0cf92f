#pragma once

#include "record/far_end.hpp"
#include "record/inventory.hpp"

namespace fabric_probe {

enum class FarEndDetail { place, place_and_counters };

/// Asks the other end of an InfiniBand port's cable, for a second at most. What fails becomes the reading's reason.
FarEndReading query_switch(const PortInventory& port, FarEndDetail detail);

}  // namespace fabric_probe
