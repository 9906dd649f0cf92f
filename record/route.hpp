#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "record/flow.hpp"

namespace fabric_probe {

/// The answer of the router at which a trace's packet expired.
struct RouteHop {
  std::string address;    // empty: it did not answer
  std::string port_name;  // of the port that the packet came in by, where the router adds it (RFC 5837)

  bool answered() const { return !address.empty(); }
  friend bool operator==(const RouteHop&, const RouteHop&) = default;
};

enum class TraceOutcome : std::uint8_t {
  traced,
  hashes_queue_pair,  // the route changes with the queue pair's number, so the flow label does not fix it
  varies,             // the same packet takes different routes: adaptive routing or spraying
  unavailable         // no packet could be sent
};
constexpr auto spellings(TraceOutcome) {
  return std::array{"traced", "hashes-queue-pair", "varies", "unavailable"};
}

struct Trace {
  TraceOutcome outcome = TraceOutcome::traced;
  std::vector<RouteHop> hops;  // one for each router, the sender's leaf first. None where no router lies between
  std::string reason;          // why it is unavailable
};

/// The route that one flow label gives from one link to another.
struct TracedRoute {
  LinkIndex sender = 0;
  LinkIndex receiver = 0;
  std::uint32_t flow_label = 0;
  Trace trace;
};

}  // namespace fabric_probe
