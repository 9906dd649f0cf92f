#pragma once

#include <cstdint>
#include <limits>
#include <span>
#include <string>
#include <vector>

#include "diagnosis/routes/routers.hpp"
#include "support/index_lists.hpp"

// What lies between two hosts, as far as the traces show it.

namespace fabric_probe {

using CableIndex = std::uint32_t;  // into RunRecord::switch_links, and then the cables that only traces show
using HopIndex = std::uint32_t;
using RouteIndex = std::uint32_t;  // into RunRecord::routes
inline constexpr HopIndex no_hop = std::numeric_limits<HopIndex>::max();

/// One direction of a cable between switches.
struct CableWay {
  CableIndex cable = 0;
  bool reversed = false;  // from its `other_end`

  friend auto operator<=>(const CableWay&, const CableWay&) = default;
};

/// A step of a route between the two hosts' cables.
struct SwitchHop {
  RouterIndex from = no_router;
  RouterIndex to = no_router;  // the same as `from` for the way through a switch
  std::vector<CableWay> ways;  // it takes one of these; none where the cables are unknown
  std::string_view port_name;  // where the cables are unknown: of the receiving port, if the router gave it
  bool was_answered = false;   // by the router at its end, in some trace

  bool is_through_a_switch() const { return from == to; }
  bool is_one_cable() const { return ways.size() == 1; }
};

/// The record must outlive it.
class Wiring {
 public:
  Wiring() = default;
  explicit Wiring(const RunRecord& record);

  const Routers& routers() const { return routers_; }
  std::span<const SwitchHop> hops() const { return hops_; }
  std::span<const SwitchLink> unmapped_cables() const { return unmapped_cables_; }
  const SwitchLink& cable(CableIndex index) const;
  const SwitchLinkEnd& sending_end(CableWay way) const;
  const SwitchLinkEnd& receiving_end(CableWay way) const { return sending_end({way.cable, !way.reversed}); }

  /// Empty for a router that is not a leaf.
  std::span<const LinkIndex> links_on(RouterIndex router) const;
  /// The hops that a flow could take in place of this one: at its leaf, if it has one.
  std::vector<HopIndex> alternatives_to(HopIndex hop) const;

  /// Senders and receivers on the two leaves of a route across the hop, and on another rail where theirs has no third.
  std::vector<std::pair<LinkIndex, LinkIndex>> pairs_that_may_cross(HopIndex hop) const;

  const TracedRoute& route(RouteIndex index) const { return record_->routes[index]; }
  std::span<const HopIndex> hops_of_route(RouteIndex index) const { return route_hops_[index]; }
  std::span<const RouteIndex> routes_across(HopIndex hop) const { return routes_across_[hop]; }

  /// With `both_ways`, also those of its acknowledgements. A hop on which no trace was ever answered counts only for a
  /// flow that got no reply either, since a trace also ends where a router has reached its rate limit.
  std::vector<HopIndex> hops_of_flow(std::size_t flow, bool both_ways) const;
  /// Whether those are all the hops that it crossed.
  bool knows_all_hops(std::size_t flow, bool both_ways) const;
  /// Whether all its queue pairs took one route.
  bool has_one_route(std::size_t flow) const;

 private:
  friend class WiringBuilder;

  const RunRecord* record_ = nullptr;

  Routers routers_;
  std::vector<SwitchHop> hops_;
  std::vector<SwitchLink> unmapped_cables_;
  std::vector<bool> route_is_whole_;
  IndexLists links_on_;        // by router
  IndexLists hops_at_;         // by router: those that begin or end there
  IndexLists route_hops_;      // by route
  IndexLists routes_across_;   // by hop
  IndexLists routes_of_flow_;  // by flow: those of its data and of its acknowledgements
};

/// Why the traces say nothing about where flows go; empty where they do.
std::string reason_to_distrust(const RunRecord& record);

/// The flow labels that a flow's queue pairs use, on RoCE.
std::vector<std::uint32_t> flow_labels_of(const FlowPlan& plan, const ProbeSettings& settings);

}  // namespace fabric_probe
