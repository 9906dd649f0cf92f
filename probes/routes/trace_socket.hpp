#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "probes/routes/trace_wire.hpp"

namespace fabric_probe {

/// Where a port's RoCE packets come from.
struct TraceSource {
  Gid address{};
  std::uint8_t traffic_class = 0;
};

/// A UDP socket with the source address, interface and source port of one flow label. It needs no privilege: the
/// kernel queues the ICMP errors that its packets draw. Whatever fails throws std::system_error.
class TraceSocket {
 public:
  TraceSocket(const TraceSource& source, std::uint32_t flow_label);
  ~TraceSocket();
  TraceSocket(const TraceSocket&) = delete;
  TraceSocket& operator=(const TraceSocket&) = delete;

  /// It has answers when poll reports POLLERR.
  int descriptor() const { return descriptor_; }
  void send(const TracePacket& packet);
  void read_answers(std::vector<TraceAnswer>& answers);

 private:
  void bind_to(const TraceSource& source);
  void set_option(int ipv4_name, int ipv6_name, int value) const;
  void lease_flow_label(const Gid& peer) const;
  /// Takes the packet that an error answers off the list. Absent where that cannot be told.
  std::optional<TracePacket> settle(std::optional<std::uint32_t> serial, const Gid& peer);

  bool ipv4_;
  std::uint32_t flow_label_;
  int descriptor_;
  std::vector<TracePacket> unanswered_;
};

}  // namespace fabric_probe
