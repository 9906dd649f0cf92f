#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "diagnosis/layout.hpp"
#include "diagnosis/routes/wiring.hpp"
#include "runner/coordinator.hpp"

namespace fabric_probe {

/// A route to trace.
struct WantedTrace {
  LinkIndex sender = 0;
  LinkIndex receiver = 0;
  std::uint32_t flow_label = 0;
  bool check_hashing = false;
};

/// Chooses routes to trace on RoCE, and from the traced ones the flows that cross the most cables between switches.
class RoutePlanner {
 public:
  RoutePlanner(const RunRecord& record, const Layout& layout);

  /// A few routes of each rail, which show whether routers answer and whether a flow label fixes a route.
  std::vector<WantedTrace> first_traces();
  /// Whether the traces so far are of use, so that more are worth their time.
  bool can_pin_routes() const;
  std::size_t most_rounds() const;

  /// New routes, at the leaves that may still have a cable to cross.
  std::vector<WantedTrace> more_traces();
  /// Flows that each keep to one route and share no cable. Empty when enough has been crossed.
  Round next_round();

  /// New routes between these senders and receivers.
  std::vector<WantedTrace> traces_between(std::span<const std::pair<LinkIndex, LinkIndex>> pairs);

  /// The routes of the bad retests and of the flows that lost packets or got no reply, since the last call.
  std::vector<WantedTrace> traces_of_doubtful_flows();

 private:
  WantedTrace new_route(LinkIndex link, std::size_t turn);
  bool is_usable(LinkIndex link) const;
  bool looks_bad(const FlowSample& retest) const;
  /// By hop: how many more flows should cross it.
  std::vector<int> crossings_wanted(const Wiring& wiring) const;

  const RunRecord& record_;
  const Layout& layout_;
  Seconds flow_duration_;
  Gbps least_good_rate_;
  Micros most_good_latency_{0};
  std::vector<bool> works_;         // by link: a flow of the survey reached its rate test
  std::vector<bool> needs_traces_;  // by link
  std::size_t batches_ = 0;
  std::size_t first_route_flow_ = 0;  // in the record
  std::size_t flows_looked_at_ = 0;
};

}  // namespace fabric_probe
