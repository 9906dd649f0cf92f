#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "record/run_record.hpp"

namespace fabric_probe {

/// What the probe put through one direction of a port.
struct CarriedLoad {
  std::uint64_t packets = 0;
  std::uint64_t lost_packets = 0;  // gaps that the senders were told of
  Seconds active{0};
};

/// An Ethernet port's settings, and its counters over the whole run, beside the load that it carried.
struct PortLoad {
  const FlowControlReading* reading = nullptr;  // null where none was attempted
  std::optional<PrioritySet> pfc;               // of a bond: what all its members have
  std::vector<EthernetCount> changes;
  Seconds watched{0};  // 0 where the changes are unknown
  CarriedLoad sent;
  CarriedLoad received;
  std::uint64_t packets_from_lossless_senders = 0;
  std::uint64_t lost_from_faster_senders = 0;
  std::optional<Priority> job_priority;  // on which the job's traffic leaves
  bool is_priority_counted = false;      // rather than worked out from the settings

  const QosSettings* settings() const {
    return reading == nullptr || reading->interfaces.empty() ? nullptr : &reading->interfaces.front().settings;
  }
  /// Absent where PFC or the priority is unknown.
  std::optional<bool> sends_lossless() const {
    if (pfc == 0) {
      return false;
    }
    return pfc && job_priority ? std::optional((*pfc & priority_bit(*job_priority)) != 0) : std::nullopt;
  }
  EthernetCount largest(EthernetEvent event) const { return largest_count(changes, event); }
  Seconds paused(EthernetEvent event) const { return Micros{static_cast<double>(largest(event).count)}; }
  bool saw_damage() const { return largest(EthernetEvent::damaged_frames).count > 0; }
};

/// By link. Empty where no port has a reading.
using PortLoads = std::vector<PortLoad>;

PortLoads port_loads_of(const RunRecord& record);

/// Whether most ports whose settings are known have no PFC at all.
bool is_lossy_by_design(const PortLoads& ports);

/// By the sender's count, which is the flow's own even in an incast.
std::uint64_t gaps_reported_to(const FlowSample& flow);
/// Either end counted damaged packets.
bool met_damage(const FlowSample& flow);

/// "it paused the switch for 12.0 ms on priority 3 (480 frames); it discarded 7 packets". Empty where nothing moved.
std::string describe_pauses_and_discards(std::span<const EthernetCount> changes);

}  // namespace fabric_probe
