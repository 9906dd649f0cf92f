#include "probes/routes/socket_wire.hpp"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

#include "record/addressing.hpp"

namespace fabric_probe {

Seconds SocketWire::now() const {
  return std::chrono::steady_clock::now().time_since_epoch();
}

std::optional<std::string> SocketWire::send(const TracePacket& packet) {
  try {
    if (!sources_.contains(packet.port)) {
      sources_.emplace(packet.port, source_of_(packet.port));
    }
    const TraceSource& source = sources_.at(packet.port);
    if (is_link_local(source.address)) {
      return "the port's address is link-local, which no router forwards";
    }
    sockets_.try_emplace({packet.port, packet.flow_label}, source, packet.flow_label).first->second.send(packet);
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    return error.what();
  }
}

std::vector<TraceAnswer> SocketWire::receive(Seconds until) {
  std::vector<pollfd> watched;
  for (const auto& [key, open] : sockets_) {
    watched.push_back({.fd = open.descriptor()});  // errors are reported unasked
  }
  const auto wait = std::chrono::ceil<std::chrono::milliseconds>(std::max(until - now(), Seconds{0}));
  std::vector<TraceAnswer> answers;
  if (poll(watched.data(), watched.size(), static_cast<int>(wait.count())) > 0) {
    auto state = watched.begin();
    for (auto& [key, open] : sockets_) {
      if ((state++)->revents != 0) {
        open.read_answers(answers);
      }
    }
  }
  return answers;
}

}  // namespace fabric_probe
