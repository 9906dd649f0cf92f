#include "tests/bench/accuracy_layout.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace fabric_probe::bench {
namespace {

/// Half of the fabrics lie at the bound that the targets name.
double up_to(sim::Dice& dice, double bound) {
  return dice.below(2) == 0 ? bound : bound * dice.uniform();
}

sim::Untidiness random_untidiness(sim::Dice& dice) {
  return {.link_spread = up_to(dice, widest_link_spread),
          .gpu_spread = up_to(dice, widest_gpu_spread),
          .socket_spread = 0.01 * dice.uniform(),
          .latency_spread = Micros{0.5 * dice.uniform()},  // 100 m of fibre
          .background_loss = dice.below(2) == 0 ? 0 : log_uniform(dice, 1e-9, 2e-7),
          .congestion_ticks = dice.below(4) == 0 ? 0 : log_uniform(dice, 0.001, 0.03),
          .bursts_per_s = dice.below(2) == 0 ? 0 : log_uniform(dice, 0.001, 0.02),
          .burst_packets = log_uniform(dice, 3, 100),
          .noise_shrinks = dice.below(4) != 0};
}

}  // namespace

double log_uniform(sim::Dice& dice, double lowest, double highest) {
  return lowest * std::pow(highest / lowest, dice.uniform());
}

void pack_leaves(Layout& layout, int nodes, int nodes_per_leaf) {
  layout.nodes = nodes;
  layout.nodes_per_leaf = layout.uplinks_per_leaf = nodes_per_leaf;
  layout.leaves_per_rail = (nodes + nodes_per_leaf - 1) / nodes_per_leaf;
  layout.scattered = false;
}

Layout random_layout(sim::Dice& dice) {
  Layout layout;
  layout.rails = one_of(dice, {2, 2, 3, 4, 4, 8});
  const int nodes_per_leaf = one_of(dice, {3, 3, 4, 5, 8, 16});
  const int in_full_leaves = nodes_per_leaf * one_of(dice, {2, 2, 3, 4});
  pack_leaves(layout, in_full_leaves + (dice.below(2) == 0 ? 0 : dice.below(nodes_per_leaf)), nodes_per_leaf);
  if (dice.below(3) == 0) {
    const int usual_on_a_leaf = one_of(dice, {2, 3, 4});
    layout.scattered = true;
    layout.nodes_per_leaf = layout.uplinks_per_leaf = one_of(dice, {8, 16});
    layout.leaves_per_rail = std::max(3, layout.nodes / usual_on_a_leaf);
  }
  if (dice.below(4) == 0) {
    layout.uplinks_per_leaf = (layout.nodes_per_leaf + 1) / 2;
  }
  layout.link_rate = {one_of(dice, {200.0, 400.0, 400.0, 800.0})};
  layout.noise = 0.001 + 0.007 * dice.uniform();
  const bool roce = dice.below(3) == 0;
  layout.link_layer = roce ? LinkLayer::ethernet : LinkLayer::infiniband;
  layout.switch_latency = Micros{roce ? log_uniform(dice, 0.4, 2) : log_uniform(dice, 0.1, 0.4)};
  layout.isolated_rails = dice.below(4) == 0;
  layout.adaptive_routing = dice.below(2) == 0;
  layout.destination_routing = !roce && !layout.adaptive_routing && dice.below(2) == 0;
  layout.fabric_map = dice.below(3) != 0;
  layout.untidy = random_untidiness(dice);
  layout.hardware_seed = layout.seed = dice.next() >> 32;
  return layout;
}

Seating::Seating(const Layout& layout) : leaves_(sim::seats_of(layout)) {
  for (int& seat : leaves_) {
    seat /= layout.nodes_per_leaf;
  }
}

int Seating::nodes_on(int leaf) const {
  return static_cast<int>(std::ranges::count(leaves_, leaf));
}

bool Seating::holds(const sim::Place& place, int node, int rail) const {
  return place.node.value_or(node) == node && place.rail.value_or(rail) == rail &&
         (!place.leaf || *place.leaf == leaf_of(node));
}

bool flows_collide(const Layout& layout) {
  return !layout.adaptive_routing || layout.uplinks_per_leaf < layout.nodes_per_leaf;
}

std::string scenario_json(const Layout& layout, const std::string& faults) {
  std::string json =
      fmt::format(R"({{"nodes": {}, "rails": {}, "nodes_per_leaf": {}, "leaves_per_rail": {}, "uplinks_per_leaf": {}, )"
                  R"("network": "{}", "fabric_map": {}, "seed": {}, "hardware_seed": {}, )",
                  layout.nodes, layout.rails, layout.nodes_per_leaf, layout.leaves_per_rail, layout.uplinks_per_leaf,
                  layout.link_layer == LinkLayer::ethernet ? "roce" : "infiniband", layout.fabric_map, layout.seed,
                  layout.hardware_seed);
  const sim::Untidiness& untidy = layout.untidy;
  for (const auto& [field, value] : std::initializer_list<std::pair<const char*, double>>{
           {"link_gbps", layout.link_rate.value},
           {"noise", layout.noise},
           {"switch_latency_us", layout.switch_latency.count()},
           {"link_spread", untidy.link_spread},
           {"gpu_spread", untidy.gpu_spread},
           {"socket_spread", untidy.socket_spread},
           {"latency_spread_us", untidy.latency_spread.count()},
           {"background_loss", untidy.background_loss},
           {"congestion_ticks", untidy.congestion_ticks},
           {"bursts_per_s", untidy.bursts_per_s},
           {"burst_packets", untidy.bursts_per_s > 0 ? untidy.burst_packets : 0},
       }) {
    json += value > 0 ? fmt::format(R"("{}": {:.3g}, )", field, value) : "";
  }
  for (const auto& [field, set] : std::initializer_list<std::pair<const char*, bool>>{
           {"noise_shrinks", untidy.noise_shrinks},
           {"scattered", layout.scattered},
           {"root", layout.root},
           {"vm", layout.virtual_machines},
           {"isolated_rails", layout.isolated_rails},
           {"adaptive_routing", layout.adaptive_routing},
           {"destination_routing", layout.destination_routing},
           {"unnumbered", layout.routers.unnumbered},
           {"port_names", layout.routers.name_ports},
           {"answer_from_exit", layout.routers.answer_from_exit},
           {"hash_queue_pair", layout.routers.hash_queue_pair},
           {"spraying", layout.routers.spray},
       }) {
    json += set ? fmt::format(R"("{}": true, )", field) : "";
  }
  if (layout.routers.silent != sim::SilentRouters::none) {
    json += fmt::format(R"("silent_routers": "{}", )", name_of(layout.routers.silent));
  }
  if (layout.cables_per_spine > 1) {
    json += fmt::format(R"("cables_per_spine": {}, )", layout.cables_per_spine);
  }
  if (layout.leaves_per_pod) {
    json += fmt::format(R"("leaves_per_pod": {}, "uplinks_per_spine": {}, )", *layout.leaves_per_pod,
                        layout.uplinks_per_spine);
  }
  return json + R"("faults": [)" + faults + "]}";
}

}  // namespace fabric_probe::bench
