#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "probes/sim/dice.hpp"
#include "probes/sim/scenario.hpp"

// Random healthy clusters. A layout is a scenario without its faults.

namespace fabric_probe::bench {

using Layout = sim::Scenario;

inline constexpr double widest_link_spread = 0.015;
inline constexpr double widest_gpu_spread = 0.03;

template <typename Value>
Value one_of(sim::Dice& dice, std::initializer_list<Value> values) {
  return values.begin()[dice.below(static_cast<int>(values.size()))];
}

double log_uniform(sim::Dice& dice, double lowest, double highest);

/// Untidy. One in three has no map, and one job in three is scattered over its leaves.
Layout random_layout(sim::Dice& dice);

/// Fills whole leaves in order, as many as it takes.
void pack_leaves(Layout& layout, int nodes, int nodes_per_leaf);

/// Which leaf holds which nodes.
class Seating {
 public:
  explicit Seating(const Layout& layout);

  int leaf_of(int node) const { return leaves_[node]; }
  int nodes_on(int leaf) const;
  bool holds(const sim::Place& place, int node, int rail) const;

 private:
  std::vector<int> leaves_;  // by node
};

bool flows_collide(const Layout& layout);

/// One line of JSON. `faults` are the members of its list.
std::string scenario_json(const Layout& layout, const std::string& faults);

}  // namespace fabric_probe::bench
