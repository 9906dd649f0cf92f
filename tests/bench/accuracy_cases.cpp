#include "tests/bench/accuracy_cases.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "tests/bench/accuracy_kinds.hpp"

namespace fabric_probe::bench {
namespace {

/// One fault under another would be hidden by it, and two on one host may rightly be one finding.
bool overlap(const Seating& seating, const sim::Place& first, const sim::Place& second) {
  if (first.node && second.node) {
    return first.node == second.node;
  }
  if (!first.node && !second.node) {
    return true;
  }
  const sim::Place& narrow = first.node ? first : second;
  const sim::Place& wide = first.node ? second : first;
  return seating.holds(wide, *narrow.node, narrow.rail.value_or(*wide.rail));
}

/// Whether the label would leave more than half of some host's or leaf's links bad, which is rightly a wider finding.
bool crowds(const Case& made, const Seating& seating, const Label& label) {
  if (!label.place.node) {
    return false;
  }
  const int leaf = seating.leaf_of(*label.place.node);
  int on_host = 1;
  int on_leaf = 1;
  for (const Label& other : made.labels) {
    const bool same_rail = !other.place.rail || !label.place.rail || other.place.rail == label.place.rail;
    if (other.place.node == label.place.node && same_rail) {
      return true;
    }
    on_host += other.place.node == label.place.node ? 1 : 0;
    on_leaf += other.place.node && same_rail && seating.leaf_of(*other.place.node) == leaf ? 1 : 0;
  }
  return 2 * on_host > made.layout.rails || (on_leaf > 1 && 2 * on_leaf > seating.nodes_on(leaf));
}

sim::Dice dice_for(std::string_view name, std::uint64_t seed) {
  for (const char letter : name) {
    seed = sim::Dice(seed, letter).next();
  }
  return sim::Dice(seed);
}

Layout layout_of_at_least(sim::Dice& dice, int nodes) {
  Layout layout = random_layout(dice);
  while (layout.nodes < nodes) {
    layout = random_layout(dice);
  }
  return layout;
}

}  // namespace

std::string Case::scenario() const {
  std::string faults;
  for (const Label& label : labels) {
    faults += (faults.empty() ? "" : ", ") + label.fault;
  }
  return scenario_json(layout, faults);
}

std::string Case::healthy_scenario() const {
  Layout other_day = layout;
  ++other_day.seed;
  return scenario_json(other_day, "");
}

std::vector<std::string_view> case_kinds(Family family, Sizes sizes) {
  std::vector<std::string_view> names;
  for (const CaseKind& kind : case_table()) {
    if (kind.family == family && (sizes == Sizes::clear || (kind.traits & sized) != 0)) {
      names.push_back(kind.name);
    }
  }
  return names;
}

Case single_fault_case(std::string_view kind_name, Sizes sizes, std::uint64_t seed) {
  const CaseKind& kind = *std::ranges::find(case_table(), kind_name, &CaseKind::name);
  sim::Dice dice = dice_for(std::string(kind_name) + (sizes == Sizes::clear ? "" : " at the threshold"), seed);
  Case made{.layout = random_layout(dice), .between_switches = kind.family == Family::between_switches};
  if (made.between_switches && !made.layout.fabric_map) {
    const Seating seating(made.layout);
    for (int leaf = 0; leaf < made.layout.leaves_per_rail; ++leaf) {
      made.separable &= seating.nodes_on(leaf) != 1;
    }
  }
  Maker maker{dice, made, sizes};
  made.labels.push_back(kind.make(maker));
  return made;
}

Case five_fault_case(std::uint64_t seed) {
  constexpr int least_nodes = 12;  // so that most nodes are healthy
  sim::Dice dice = dice_for("five", seed);
  Case made{layout_of_at_least(dice, least_nodes)};
  const Seating seating(made.layout);
  while (made.labels.size() < 5) {
    const CaseKind& kind = case_table()[dice.below(static_cast<int>(case_table().size()))];
    if ((kind.traits & combines) == 0) {
      continue;
    }
    Case trial{made.layout};
    Maker maker{dice, trial};
    Label label = kind.make(maker);
    const auto clashes = [&](const Label& other) {
      const bool both_lost = label.codes.front() == FindingCode::node_lost && other.codes == label.codes;
      return both_lost || overlap(seating, label.place, other.place);  // two lost nodes are rightly one finding
    };
    if (trial.separable && std::ranges::none_of(made.labels, clashes) && !crowds(made, seating, label)) {
      made.labels.push_back(std::move(label));
    }
  }
  return made;
}

Case many_fault_case(std::uint64_t seed) {
  constexpr int least_nodes = 25;  // so that 2% is at least one link
  sim::Dice dice = dice_for("many", seed);
  Case made{layout_of_at_least(dice, least_nodes)};
  const Seating seating(made.layout);
  const double bad_share = 0.02 + 0.08 * dice.uniform();
  const auto wanted = static_cast<std::size_t>(std::round(bad_share * made.layout.nodes * made.layout.rails));
  while (made.labels.size() < wanted) {
    Case trial{made.layout};
    const Maker maker{dice, trial};
    Label label = dice.below(2) == 0 ? maker.slow_link() : maker.lossy_link();
    if (trial.separable && !crowds(made, seating, label)) {
      made.labels.push_back(std::move(label));
    }
  }
  return made;
}

Case healthy_case(bool vm, std::uint64_t seed) {
  sim::Dice dice = dice_for(vm ? "vm" : "healthy", seed);
  Case made{random_layout(dice)};
  if (vm) {
    made.layout.virtual_machines = true;
    made.layout.noise = 0.007 + 0.013 * dice.uniform();
  }
  return made;
}

Case least_harm_case(std::string_view kind, double harm, double noise, std::uint64_t seed) {
  sim::Dice dice = dice_for("sensitivity", seed);
  Case made{{.rails = 4, .noise = noise, .seed = dice.next() >> 32}};
  pack_leaves(made.layout, 16, 8);
  Maker maker{dice, made};
  maker.direction = one_of(dice, {Direction::tx, Direction::rx});
  maker.deficit = maker.loss = harm;
  made.labels.push_back(kind == "loss" ? maker.lossy_link() : maker.slow_link());
  return made;
}

}  // namespace fabric_probe::bench
