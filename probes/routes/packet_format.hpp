#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "probes/routes/trace_wire.hpp"

// The bytes of a trace's packets, and of the ICMP errors that quote them.

namespace fabric_probe {

inline constexpr std::uint16_t roce_udp_port = 4791;
/// The first of traceroute's ports, on which nothing listens and which firewalls know.
inline constexpr std::uint16_t closed_udp_port = 33434;

/// As rdma-core and the kernel derive it.
constexpr std::uint16_t udp_source_port_of(std::uint32_t flow_label) {
  return static_cast<std::uint16_t>(0xc000 | ((flow_label ^ (flow_label >> 14 & 0x3f)) & 0x3fff));
}

using TracePayload = std::array<std::uint8_t, 64>;

/// What follows the UDP header. The serial comes last, beyond the bytes that switches can be told to hash.
TracePayload payload_of(const TracePacket& packet);

/// `quoted` is what the kernel returns of an ICMP error: all that follows the quoted UDP header.
std::optional<std::uint32_t> serial_in(std::span<const std::uint8_t> quoted);
/// The incoming interface's name (RFC 5837), made printable. Empty where the error has no sound extension that gives
/// it.
std::string incoming_port_name_in(std::span<const std::uint8_t> quoted, bool ipv4);

}  // namespace fabric_probe
