#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "probes/sim/scenario.hpp"
#include "record/result.hpp"
#include "record/settings.hpp"

// Random scenarios with their right answers. A label follows from the fault that was put in, never from a result.

namespace fabric_probe::bench {

struct Layout {
  int nodes = 48;
  int rails = 8;
  int nodes_per_leaf = 16;
  int uplinks_per_leaf = 16;
  int link_gbps = 400;
  double noise = 0.003;
  bool adaptive_routing = false;
  bool roce = false;
  bool root = false;
  bool vm = false;
  bool isolated_rails = false;
  std::uint64_t seed = 1;

  bool flows_collide() const { return !adaptive_routing || uplinks_per_leaf < nodes_per_leaf; }
  int nodes_on_leaf(int leaf) const;
  bool holds(const sim::Place& place, int node, int rail) const;
};

struct Label {
  std::string fault;  // its JSON
  sim::Place place;
  std::vector<FindingCode> codes;  // any of these
  std::vector<Scope> scopes;       // empty leaves it open
  std::vector<std::string> links;  // empty leaves it open, within the host
  std::optional<std::string> part;
  std::optional<Direction> direction;
  Severity least = Severity::suspect;
};

struct Case {
  Layout layout;
  std::vector<Label> labels;
  Profile profile = Profile::prejob;
  bool with_baseline = false;
  bool expects_rate = false;
  bool separable = true;  // false where the layout cannot tell this cause from another

  std::string scenario() const;
  /// The same cluster on another day, with no fault.
  std::string healthy_scenario() const;
};

std::vector<std::string_view> case_kinds();
Case single_fault_case(std::string_view kind, std::uint64_t seed);
Case five_fault_case(std::uint64_t seed);
Case healthy_case(bool vm, std::uint64_t seed);
/// One link of 16 nodes by 4 rails, with `kind` "slow" or "loss" in one direction.
Case sensitivity_case(std::string_view kind, double value, double noise, std::uint64_t seed);

}  // namespace fabric_probe::bench
