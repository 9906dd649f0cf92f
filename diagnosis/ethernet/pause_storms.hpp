#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "record/flow_control.hpp"

// What a probe and a local check agree on about pauses and discards.

namespace fabric_probe {

/// Whether the pauses of this direction took most of the time watched, and more than the time for which the port had
/// traffic to hold back.
bool paused_without_end(std::span<const EthernetCount> changes, EthernetEvent pause_time, Seconds watched,
                        Seconds loaded);

inline constexpr std::string_view pause_storm_remedy =
    "No cable is at fault. The adapter cannot hand packets to its host, and its pauses hold up other hosts through the "
    "switches. Look for PCIe errors and adapter health lines in the kernel log, and reboot the node. Turn on the "
    "switches' PFC watchdog.";

inline constexpr std::string_view lossless_discards_remedy =
    "No cable is at fault. The switch kept sending after it was paused: check that its port obeys PFC on this "
    "priority, and that the adapter's buffers allow for the cable's length (`dcb buffer`, `mlnx_qos --cable_len`).";

}  // namespace fabric_probe
