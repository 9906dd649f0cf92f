#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "record/counters.hpp"
#include "record/fabric_map.hpp"

namespace fabric_probe {

/// The other end of a port's cable at one moment. Absent from a snapshot where there is nobody to ask.
struct FarEndReading {
  std::optional<SwitchPort> place;
  std::uint64_t node_guid = 0;  // of the switch; 0 on Ethernet
  CounterSet counters;          // the switch port's own, under the names that sysfs gives an adapter's
  std::string unread_reason;    // why the place, or on InfiniBand the counters, are missing
};

}  // namespace fabric_probe
