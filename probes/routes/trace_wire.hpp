#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/route.hpp"

namespace fabric_probe {

/// One UDP packet of a trace.
struct TracePacket {
  std::uint32_t serial = 0;
  PortIndex port = 0;
  Gid peer{};
  std::uint32_t flow_label = 0;
  int hop_limit = 0;
  /// With a number, it looks like RoCE and must expire on the way. Without, it goes to a closed port and may arrive.
  std::optional<std::uint32_t> queue_pair;
};

/// The ICMP error that a packet drew.
struct TraceAnswer {
  std::uint32_t serial = 0;
  bool from_peer = false;  // otherwise from the router at which it expired
  RouteHop router;
  int hop_limit_left = 0;  // of the answer itself; 0 where unknown
};

/// The seam under the tracer: sockets on a real node, routers in the simulator. One serves one request.
class TraceWire {
 public:
  virtual ~TraceWire() = default;

  /// On a clock that goes on from one request to the next.
  virtual Seconds now() const = 0;
  /// Says why, where it could not be sent.
  virtual std::optional<std::string> send(const TracePacket& packet) = 0;
  /// Waits for at least one answer, but not past `until`.
  virtual std::vector<TraceAnswer> receive(Seconds until) = 0;
};

}  // namespace fabric_probe
