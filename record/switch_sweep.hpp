#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/run_record.hpp"

// One reading of a fabric's switch ports, from the switches themselves or from another tool's saved output.

namespace fabric_probe {

enum class NodeKind { unknown, network_switch, adapter };
constexpr auto spellings(NodeKind) {
  return std::array{"unknown", "switch", "adapter"};
}

/// Totals since the counters were last cleared. Absent where the source does not have them.
struct PortCounts {
  std::optional<std::uint64_t> symbol_errors;
  std::optional<std::uint64_t> receive_errors;  // packets that arrived damaged
  std::optional<std::uint64_t> integrity_errors;
  std::optional<std::uint64_t> uncorrectable_blocks;
  std::optional<std::uint64_t> corrected_blocks;
  std::optional<std::uint64_t> link_recoveries;
  std::optional<std::uint64_t> link_downs;
  std::optional<std::uint64_t> transmit_discards;
  std::optional<std::uint64_t> sent_bytes;
  std::optional<std::uint64_t> received_bytes;
  std::optional<std::uint64_t> sent_packets;
  std::optional<std::uint64_t> received_packets;
};

using PortCount = std::optional<std::uint64_t> PortCounts::*;

struct PortCountInfo {
  PortCount member;
  std::string_view name;  // in the journal and in evidence; that of sysfs where it has one
  int narrow_bits;        // of InfiniBand's older form of it, which sticks at all ones
};

inline constexpr auto port_count_table = std::to_array<PortCountInfo>({
    {&PortCounts::symbol_errors, "symbol_error", 16},
    {&PortCounts::receive_errors, "port_rcv_errors", 16},
    {&PortCounts::integrity_errors, "local_link_integrity_errors", 4},
    {&PortCounts::uncorrectable_blocks, "fec_uncorrectable_blocks", 32},
    {&PortCounts::corrected_blocks, "fec_corrected_blocks", 32},
    {&PortCounts::link_recoveries, "link_error_recovery", 8},
    {&PortCounts::link_downs, "link_downed", 8},
    {&PortCounts::transmit_discards, "port_xmit_discards", 16},
    {&PortCounts::sent_bytes, "port_xmit_bytes", 64},
    {&PortCounts::received_bytes, "port_rcv_bytes", 64},
    {&PortCounts::sent_packets, "port_xmit_packets", 32},
    {&PortCounts::received_packets, "port_rcv_packets", 32},
});

/// What a port is cabled to. Whatever the source leaves out is empty.
struct SweptPeer {
  NodeKind kind = NodeKind::unknown;
  std::uint64_t guid = 0;
  SwitchPort place;  // the node's own description, and its port
};

struct SweptPort {
  std::optional<int> number;
  std::string name;  // where the switch names its ports
  std::optional<SweptPeer> peer;
  PortState state = PortState::unknown;
  bool disabled = false;
  std::optional<int> lanes;
  std::optional<Gbps> rate;
  std::optional<Gbps> possible_rate;  // the best that both ends offer
  PortCounts counts;
  std::optional<double> raw_ber;
  std::optional<double> effective_ber;
  std::optional<double> symbol_ber;
};

/// A switch, or one port of an adapter.
struct SweptNode {
  NodeKind kind = NodeKind::unknown;
  std::uint64_t guid = 0;  // a switch's own, or the adapter port's
  std::string name;        // its own description
  std::vector<SweptPort> ports;
  std::string unread_reason;  // why its counters are missing
};

struct SwitchSweep {
  Moment moment = Moment::end;
  std::string file;           // empty where the switches themselves were asked
  std::optional<Seconds> at;  // on a clock that only readings from the same source share
  std::vector<SweptNode> nodes;
  std::optional<PortCounts> unlisted_counts;  // ibqueryerrors lists only the counts that exceed these
  std::uint64_t ports_checked = 0;            // by ibqueryerrors, listed or not
  std::vector<std::string> omissions;         // why some or all of the fabric is missing
  std::uint64_t queries = 0;
  Seconds took{0};
};

/// The data rate of one InfiniBand lane, by its generation ("NDR") or its signalling rate in Gb/s ("106.25").
std::optional<Gbps> infiniband_lane_rate(std::string_view speed);

/// Nominal, as sysfs gives an adapter's: 4X NDR is 400 Gb/s.
inline std::optional<Gbps> rate_of_lanes(std::optional<int> lanes, std::optional<Gbps> lane_rate) {
  return lanes && lane_rate ? std::optional(*lane_rate * *lanes) : std::nullopt;
}

/// Speeds as PortInfo gives them: a bit for each.
struct SpeedMasks {
  std::uint32_t first = 0;     // SDR, DDR, QDR
  std::uint32_t extended = 0;  // FDR, EDR, HDR, NDR
  bool xdr = false;

  SpeedMasks shared_with(const SpeedMasks& other) const {
    return {first & other.first, extended & other.extended, xdr && other.xdr};
  }
  std::optional<Gbps> fastest_lane() const;
};

PortState infiniband_port_state(std::uint64_t code);

/// From PortInfo's bit mask of widths: the widest of them.
std::optional<int> infiniband_lanes(std::uint64_t width_mask);

}  // namespace fabric_probe
