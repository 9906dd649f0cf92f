#pragma once

#include <map>
#include <vector>

#include "diagnosis/model/localise.hpp"

namespace fabric_probe {

/// What the samples still lack to place a cause inside a host, and not between the switches.
struct Separation {
  Placement placement = Placement::exact;
  std::vector<LinkIndex> partners_to_meet;   // each may share the link's leaf
  std::vector<LinkIndex> partners_to_clear;  // bad with the link, and not seen to be good with another since
  std::size_t routes_to_try = 0;
  bool needs_traces = false;   // too few routes across the cause's hop are known
  bool needs_control = false;  // a retest that takes another hop in place of the cause's
  bool is_enough = true;       // to confirm the cause, though more routes are tried while time allows
  bool is_in_doubt = false;    // whether there is any such cause
};

/// A host is to blame only for bad flows that share nothing else. `causes` are all of this symptom's. Where a map shows
/// that the link has no partner on its leaf, the leaf's uplinks join the cause's rivals.
class Separator {
 public:
  Separator(const Evidence& evidence, const Situation& situation, std::span<const Cause> causes);

  Separation separate(Cause& cause) const;

  /// Whether a flow between `end` and this link's host memory would say something about `end`.
  bool is_fit_partner(LinkIndex partner, EndIndex end, FlowRole role) const;
  /// Whether the route between these two ends' links is no suspect: it lies within a leaf, or host memory passed it.
  bool is_route_cleared(const Route& route) const;
  /// The traced routes across a hop that no sample has taken, between links that are fit for a retest.
  std::vector<RouteIndex> untried_routes(HopIndex hop) const;
  /// The links of `link`'s rail that pass the test, nearest first, with those of its own leaf before the rest.
  std::vector<LinkIndex> nearest(LinkIndex link, std::size_t count, const std::function<bool(LinkIndex)>& test) const;

 private:
  void add_cables_that_carry_all_flows(Cause& cause) const;
  Separation separate_hop(Cause& cause) const;
  void check_partners(const Cause& cause, Separation& separation) const;
  std::optional<LinkIndex> partner_to_show_a_change(const Cause& cause) const;
  void check_routes(Cause& cause, Separation& separation) const;
  std::vector<LinkIndex> likely_leaf_mates(const Cause& cause) const;
  bool was_bad_with(const Cause& cause, LinkIndex partner) const;
  bool was_good_with(const Cause& cause, LinkIndex partner) const;
  bool is_fit_leaf_mate(const Cause& cause, LinkIndex partner) const;

  const Evidence& evidence_;
  const PartGraph& graph_;
  const Situation& situation_;
  std::vector<std::array<bool, 2>> implicated_;  // by link, then FlowRole: harmed, or at the end of a bad route
  std::map<SetIndex, double> bad_routes_;        // by rail that has any: their harm where they are widespread, else 0
};

/// The role in which a cause's flows are retested; one that harms both directions takes them in turn.
constexpr FlowRole retest_role(Direction direction, std::size_t turn) {
  return direction == Direction::rx || (direction == Direction::both && turn % 2 == 1) ? FlowRole::receiver
                                                                                       : FlowRole::sender;
}

}  // namespace fabric_probe
