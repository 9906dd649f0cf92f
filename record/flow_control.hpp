#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "record/units.hpp"

// What an Ethernet port says about its priorities, pause frames and buffers.

namespace fabric_probe {

struct NodeInventory;  // record/inventory.hpp

using Priority = std::uint8_t;
/// Bit n stands for priority n.
using PrioritySet = std::uint8_t;

inline constexpr Priority highest_priority = 7;
inline constexpr std::size_t dscp_values = 64;

constexpr PrioritySet priority_bit(Priority priority) {
  return static_cast<PrioritySet>(1U << priority);
}

/// The field of a packet by which the adapter picks its priority.
enum class Trust : std::uint8_t { pcp, dscp };
constexpr auto spellings(Trust) {
  return std::array{"pcp", "dscp"};
}

/// Each is absent where the driver does not show it.
struct QosSettings {
  std::optional<PrioritySet> pfc;
  std::optional<Trust> trust;
  std::string dscp_priorities;  // a digit for each DSCP value, or '-' where it has no entry; empty where none has
  std::optional<PrioritySet> ecn_notifies;           // it answers marked packets with CNPs
  std::optional<PrioritySet> ecn_reacts;             // it slows down on CNPs
  std::optional<std::uint8_t> forced_traffic_class;  // the driver gives it to every QP, whatever the job asks for
};

enum class EthernetEvent : std::uint8_t {
  packets_sent,
  packets_received,
  pause_frames_sent,
  pause_frames_received,
  pause_us_sent,  // for which it held the switch back
  pause_us_received,
  discards,  // received, and dropped for lack of buffers
  damaged_frames,
  stall_warnings,  // the adapter took in nothing for so long that its pauses could spread through the fabric
  stall_errors     // and then for so long that it gave up pausing
};
constexpr auto spellings(EthernetEvent) {
  return std::array{"packets-sent",   "packets-received",  "pause-frames-sent", "pause-frames-received",
                    "pause-us-sent",  "pause-us-received", "discards",          "damaged-frames",
                    "stall-warnings", "stall-errors"};
}

/// A reading or a change. Lists leave out zeros.
struct EthernetCount {
  EthernetEvent event = EthernetEvent::packets_sent;
  std::optional<Priority> priority;  // absent: of the whole port
  std::uint64_t count = 0;
};

struct InterfaceReading {
  std::string name;
  QosSettings settings;
  std::vector<EthernetCount> counts;
};

struct FlowControlReading {
  Seconds taken{0};                          // by a clock that starts anew at each boot
  std::vector<InterfaceReading> interfaces;  // the port's own, or those of a bond's members, in their order
  std::string unread_reason;                 // where there are none
};

/// Absent where the counters were reset, or PFC was changed: mlx5 shows a priority's pauses only while it has PFC.
std::optional<std::vector<EthernetCount>> count_changes(const InterfaceReading& before, const InterfaceReading& after);
/// Those of all interfaces, one after the other.
std::optional<std::vector<EthernetCount>> count_changes(const FlowControlReading& before,
                                                        const FlowControlReading& after);

/// The priority or port with the most of this event; its count is 0 where there was none.
EthernetCount largest_count(std::span<const EthernetCount> counts, EthernetEvent event,
                            std::optional<PrioritySet> among = {});
/// Summed over these priorities.
std::uint64_t count_on(std::span<const EthernetCount> counts, EthernetEvent event, PrioritySet priorities);

/// NCCL_IB_TC and NCCL_IB_SL. Absent where unset or out of range, and NCCL then uses 0.
std::optional<std::uint8_t> job_traffic_class(const NodeInventory& node);
std::optional<std::uint8_t> job_service_level(const NodeInventory& node);

/// "priority 3", "priorities 3 and 4" or "no priority".
std::string name_priorities(PrioritySet priorities);

}  // namespace fabric_probe
