#pragma once

#include <functional>
#include <map>
#include <utility>

#include "probes/routes/trace_socket.hpp"
#include "probes/routes/trace_wire.hpp"

namespace fabric_probe {

/// Sends a trace's packets through this machine's kernel, with one socket for each port and flow label.
class SocketWire final : public TraceWire {
 public:
  /// Throws std::runtime_error for a port that cannot trace.
  using SourceOf = std::function<TraceSource(PortIndex)>;

  explicit SocketWire(SourceOf source_of) : source_of_(std::move(source_of)) {}

  Seconds now() const override;
  std::optional<std::string> send(const TracePacket& packet) override;
  std::vector<TraceAnswer> receive(Seconds until) override;

 private:
  SourceOf source_of_;
  std::map<PortIndex, TraceSource> sources_;
  std::map<std::pair<PortIndex, std::uint32_t>, TraceSocket> sockets_;
};

}  // namespace fabric_probe
