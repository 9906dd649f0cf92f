#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "probes/routes/icmp_allowance.hpp"
#include "probes/routes/path_length.hpp"
#include "probes/routes/trace_wire.hpp"
#include "record/messages.hpp"

namespace fabric_probe {

/// Finds the routers that a flow label's packets pass. It remembers path lengths, first hops and what routers have
/// answered lately, so one tracer serves a node for the whole run.
class Tracer {
 public:
  std::vector<Trace> trace(const TraceRequest& request, TraceWire& wire);

 private:
  class Session;

  /// The routers at one distance from a port. Which of them a packet will meet is not known until it answers.
  struct Tier {
    std::set<std::string> addresses;
    IcmpAllowance if_spread;      // over as many routers as there are addresses
    IcmpAllowance if_one_router;  // while this lasts, no silence is due to a rate limit
  };

  struct Peer {
    PathLength length;
    Seconds first_asked{0};
    IcmpAllowance* last_router = nullptr;
  };

  struct Source {
    RouteHop first_hop;
    std::map<int, Tier> tiers;  // by hop limit
    std::map<Gid, Peer> peers;
    std::map<std::string, IcmpAllowance> last_routers;  // by an address of each
  };

  std::map<PortIndex, Source> sources_;
  std::uint32_t next_serial_ = 1;
};

}  // namespace fabric_probe
