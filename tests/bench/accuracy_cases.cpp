#include "tests/bench/accuracy_cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "probes/sim/dice.hpp"

namespace fabric_probe::bench {
namespace {

using enum FindingCode;

constexpr int least_leaf_nodes = 3;
constexpr int most_all_pairs_nodes = 16;
constexpr double least_deficit = 0.05;
constexpr double least_loss = 3e-5;
constexpr double deficit_without_baseline = 0.2;

template <typename Value>
Value one_of(sim::Dice& dice, std::initializer_list<Value> values) {
  return values.begin()[dice.below(static_cast<int>(values.size()))];
}

double log_uniform(sim::Dice& dice, double lowest, double highest) {
  return lowest * std::pow(highest / lowest, dice.uniform());
}

/// At least two full leaves, and one time in two a partly filled last one.
Layout random_layout(sim::Dice& dice) {
  Layout layout{.rails = one_of(dice, {2, 2, 3, 4, 4, 8}), .nodes_per_leaf = one_of(dice, {3, 3, 4, 5, 8, 16})};
  layout.nodes = layout.nodes_per_leaf * one_of(dice, {2, 2, 3, 4});
  layout.nodes += dice.below(2) == 0 ? 0 : dice.below(layout.nodes_per_leaf);
  layout.uplinks_per_leaf = dice.below(4) == 0 ? (layout.nodes_per_leaf + 1) / 2 : layout.nodes_per_leaf;
  layout.link_gbps = one_of(dice, {200, 400, 400, 800});
  layout.noise = 0.001 + 0.007 * dice.uniform();
  layout.roce = dice.below(3) == 0;
  layout.isolated_rails = dice.below(4) == 0;
  layout.adaptive_routing = dice.below(2) == 0;
  layout.seed = dice.next() >> 32;
  return layout;
}

/// Draws the place and size of one fault.
struct Maker {
  sim::Dice& dice;
  Case& made;
  int node = dice.below(made.layout.nodes);
  int rail = dice.below(made.layout.rails);
  Direction direction = one_of(dice, {Direction::tx, Direction::rx, Direction::both});
  double share = 1 - log_uniform(dice, least_deficit, 0.95);
  double loss = log_uniform(dice, least_loss, 0.03);

  std::string link_at(int other_node, int other_rail) const {
    return fmt::format("{}:{}:1", sim::host_name(other_node), sim::device_name(other_rail));
  }
  std::string some_time() const { return fmt::format(R"(, "at": {:.3f})", 2 * dice.uniform()); }

  static std::string valued(double value) { return fmt::format(R"(, "value": {:.4g})", value); }
  static std::string fault(std::string_view kind, const std::string& place, const std::string& more) {
    return fmt::format(R"({{"kind": "{}", {}{}}})", kind, place, more);
  }

  Label link(std::string_view kind, FindingCode code, const std::string& more = "",
             std::vector<Scope> scopes = {Scope::link}) const {
    const std::string id = link_at(node, rail);
    return {fault(kind, fmt::format(R"("link": "{}")", id), more), {node, rail}, {code}, std::move(scopes), {id}};
  }

  Label directed(std::string_view kind, FindingCode code, const std::string& more, Scope scope = Scope::link) const {
    Label label = link(kind, code, fmt::format(R"({}, "direction": "{}")", more, name_of(direction)), {scope});
    label.direction = direction;
    return label;
  }

  Label host(std::string_view kind, FindingCode code, const std::string& more = "",
             Severity least = Severity::suspect) const {
    return {.fault = fault(kind, fmt::format(R"("host": "{}")", sim::host_name(node)), more),
            .place = {node},
            .codes = {code},
            .scopes = {Scope::node},
            .least = least};
  }

  Label leaf(std::string_view kind, FindingCode code, const std::string& more = "") const {
    const int number = node / made.layout.nodes_per_leaf;
    const std::string name = sim::leaf_name(rail, number);
    made.separable &= made.layout.nodes_on_leaf(number) >= least_leaf_nodes;
    return {fault(kind, fmt::format(R"("switch": "{}")", name), more),
            {.rail = rail, .leaf = number},
            {code},
            {Scope::network_switch},
            {},
            name};
  }

  Label whole_rail(std::string_view kind, FindingCode code, const std::string& more) const {
    return {fault(kind, fmt::format(R"("rail": {})", rail), more),
            {.rail = rail},
            {code},
            {Scope::rail},
            {},
            fmt::format("rail {}", rail)};
  }

  static Label everywhere(std::string_view kind, FindingCode code, const std::string& more) {
    return {fault(kind, R"("all": true)", more), {}, {code}, {Scope::fabric}};
  }

  /// A pre-job run tries only a few pairs, so faults of one pair are looked for by the nightly profile.
  void probe_all_pairs(int nodes_per_leaf) {
    made.profile = Profile::nightly;
    made.layout.nodes_per_leaf = made.layout.uplinks_per_leaf = nodes_per_leaf;
    made.layout.nodes = std::clamp(made.layout.nodes, 3 * nodes_per_leaf, most_all_pairs_nodes);
    made.layout.rails = 2;
    node = dice.below(3 * nodes_per_leaf);
    rail = dice.below(2);
  }
};

Label slow_pair(Maker& maker) {
  maker.probe_all_pairs(least_leaf_nodes + maker.dice.below(2));
  const int nodes = maker.made.layout.nodes;
  const std::string other = maker.link_at((maker.node + 1 + maker.dice.below(nodes - 1)) % nodes, maker.rail);
  Label label = maker.link("pair", slow, fmt::format(R"(, "with": "{}"{})", other, Maker::valued(0.8 * maker.share)),
                           {Scope::path});
  label.links.push_back(other);
  return label;
}

Label slow_leaf_pair(Maker& maker) {
  maker.probe_all_pairs(least_leaf_nodes + maker.dice.below(2));
  const std::string other = sim::leaf_name(maker.rail, (maker.node / maker.made.layout.nodes_per_leaf + 1) % 3);
  Label label = maker.leaf("pair", slow, fmt::format(R"(, "with": "{}"{})", other, Maker::valued(0.8 * maker.share)));
  label.scopes.push_back(Scope::path);
  label.part.reset();
  return label;
}

Label swapped_cables(Maker& maker) {
  const int rails = maker.made.layout.rails;
  const std::string other = maker.link_at(maker.node, (maker.rail + 1 + maker.dice.below(rails - 1)) % rails);
  Label label = maker.link("swap", miscabled, fmt::format(R"(, "with": "{}")", other), {});
  label.links.push_back(other);
  label.place.rail.reset();
  // Where rails meet, only the other hosts on a leaf say which rail it belongs to.
  const Layout& layout = maker.made.layout;
  maker.made.separable =
      layout.isolated_rails || layout.nodes_on_leaf(maker.node / layout.nodes_per_leaf) >= least_leaf_nodes;
  return label;
}

Label as_note(Label label) {
  label.least = Severity::note;
  label.scopes.clear();
  return label;
}

Label with_direction(Label label, Direction direction) {
  label.direction = direction;
  return label;
}

struct CaseKind {
  std::string_view name;
  bool combines;  // may be one of five at once
  Label (*make)(Maker&);
};

const auto case_table = std::to_array<CaseKind>({
    {"loss", true, [](Maker& m) { return m.directed("loss", lossy, Maker::valued(m.loss)); }},
    {"slow", true, [](Maker& m) { return m.directed("slow", slow, Maker::valued(m.share)); }},
    {"rate", true,
     [](Maker& m) { return m.link("rate", low_rate, Maker::valued(m.made.layout.link_gbps / one_of(m.dice, {2., 4.}))); }},
    {"down", true, [](Maker& m) { return m.link("down", down); }},
    {"gpu-path", true, [](Maker& m) { return m.directed("gpu-path", slow, Maker::valued(m.share), Scope::gpu_path); }},
    {"switch", true, [](Maker& m) { return m.leaf("switch", slow, Maker::valued(m.share)); }},
    {"rail", true, [](Maker& m) { return m.whole_rail("rail", slow, Maker::valued(m.share)); }},
    {"fabric", false,
     [](Maker& m) {
       m.made.with_baseline = 1 - m.share < deficit_without_baseline;
       return Maker::everywhere("fabric", slow, Maker::valued(m.share));
     }},
    {"freeze", true, [](Maker& m) { return m.host("freeze", node_lost, m.some_time()); }},
    {"crash", false, [](Maker& m) { return m.host("crash", node_lost, m.some_time()); }},
    {"bit-errors", true,
     [](Maker& m) { return with_direction(m.link("bit-errors", lossy, Maker::valued(m.loss)), Direction::rx); }},
    {"blackhole", true, [](Maker& m) { return m.link("blackhole", unreachable); }},
    {"latency", true, [](Maker& m) { return m.link("latency", high_latency, Maker::valued(log_uniform(m.dice, 5, 100))); }},
    {"corrupt", true, [](Maker& m) { return m.directed("corrupt", corrupt_data, ""); }},
    {"intermittent", false,
     [](Maker& m) { return m.link("intermittent", slow, Maker::valued(0.8 * m.share)); }},
    {"flap", true,
     [](Maker& m) {
       const std::string when = m.some_time();
       return m.link("flap", flapping, when + Maker::valued(log_uniform(m.dice, 0.1, 2)));
     }},
    {"earlier-flap", false, [](Maker& m) { return m.link("flap", flapping, R"(, "earlier": true)"); }},
    {"switch-flap", false, [](Maker& m) { return m.leaf("flap", flapping, m.some_time()); }},
    {"switch-loss", false, [](Maker& m) { return m.leaf("loss", lossy, Maker::valued(m.loss)); }},
    {"switch-down", false, [](Maker& m) { return m.leaf("down", down); }},
    {"rail-loss", false, [](Maker& m) { return m.whole_rail("loss", lossy, Maker::valued(m.loss)); }},
    {"slow-node", false, [](Maker& m) { return m.host("slow", slow, Maker::valued(m.share)); }},
    {"pair", false, slow_pair},
    {"leaf-pair", false, slow_leaf_pair},
    {"congestion", false,
     [](Maker& m) { return as_note(Maker::everywhere("congestion", congested, Maker::valued(0.8 * m.share))); }},
    {"uniform-rate", false,
     [](Maker& m) {
       m.made.expects_rate = true;
       Label label = Maker::everywhere("rate", low_rate, Maker::valued(m.made.layout.link_gbps / 2.0));
       label.codes.push_back(slow);
       return label;
     }},
    {"swap", false, swapped_cables},
    {"gpu-slot", false,
     [](Maker& m) { return m.link("gpu-slot", slow, Maker::valued(0.8 * m.share), {Scope::gpu_path}); }},
    {"acs", false,
     [](Maker& m) {
       m.made.layout.root = true;
       return m.link("acs", acs_redirect, Maker::valued(m.dice.below(4) == 0 ? 0 : m.share), {});
     }},
    {"no-gpudirect", false, [](Maker& m) { return as_note(m.host("no-gpudirect", gpudirect_unavailable)); }},
    {"pcie-speed", true,
     [](Maker& m) { return m.link("pcie-speed", pcie_downgraded, Maker::valued(m.made.layout.link_gbps / 25.0), {}); }},
    {"pcie-width", false, [](Maker& m) { return m.link("pcie-width", pcie_downgraded, R"(, "hop": "adapter")", {}); }},
    {"pcie-errors", false, [](Maker& m) { return as_note(m.link("pcie-errors", pcie_errors)); }},
    {"missing", true,
     [](Maker& m) {
       Label label = m.link("missing", missing_device, "", {});
       label.links.clear();
       return label;
     }},
    {"mtu", true, [](Maker& m) { return m.link("mtu", mtu_mismatch, Maker::valued(one_of(m.dice, {1024, 2048}))); }},
    {"gid-index", false,
     [](Maker& m) {
       m.made.layout.roce = true;
       return m.host("gid-index", gid_mismatch, Maker::valued(one_of(m.dice, {0, 1, 2, 9})));
     }},
    {"pkey", false, [](Maker& m) { return m.host("pkey", pkey_mismatch); }},
    {"memlock", false, [](Maker& m) { return m.host("memlock", memlock); }},
    {"qp-exhausted", false, [](Maker& m) { return m.link("qp-exhausted", qp_exhausted, "", {}); }},
    {"nccl-hca", false,
     [](Maker& m) {
       return as_note(
           m.host("nccl", nccl_hca_mismatch, fmt::format(R"(, "name": "NCCL_IB_HCA", "text": "^mlx5_{}")", m.rail)));
     }},
    {"nccl-timeout", false,
     [](Maker&) {
       return as_note(Maker::everywhere("nccl", nccl_long_timeout, R"(, "name": "NCCL_IB_TIMEOUT", "text": "22")"));
     }},
    {"drift", false,
     [](Maker& m) {
       return as_note(
           m.host("drift", drift, fmt::format(R"(, "name": "{}")", one_of(m.dice, {"firmware", "driver", "kernel"}))));
     }},
});

/// One fault under another would be hidden by it, and two on one host may rightly be one finding.
bool overlap(const Layout& layout, const sim::Place& first, const sim::Place& second) {
  if (first.node && second.node) {
    return first.node == second.node;
  }
  if (!first.node && !second.node) {
    return true;
  }
  const sim::Place& narrow = first.node ? first : second;
  const sim::Place& wide = first.node ? second : first;
  return layout.holds(wide, *narrow.node, narrow.rail.value_or(*wide.rail));
}

std::string scenario_of(const Layout& layout, const std::string& faults) {
  return fmt::format(
      R"({{"nodes": {}, "rails": {}, "nodes_per_leaf": {}, "uplinks_per_leaf": {}, "link_gbps": {}, "noise": {:.4f}, )"
      R"("network": "{}", "root": {}, "vm": {}, "isolated_rails": {}, "adaptive_routing": {}, )"
      R"("seed": {}, "faults": [{}]}})",
      layout.nodes, layout.rails, layout.nodes_per_leaf, layout.uplinks_per_leaf, layout.link_gbps, layout.noise,
      layout.roce ? "roce" : "infiniband", layout.root, layout.vm, layout.isolated_rails, layout.adaptive_routing,
      layout.seed, faults);
}

sim::Dice dice_for(std::string_view name, std::uint64_t seed) {
  for (const char letter : name) {
    seed = sim::Dice(seed, letter).next();
  }
  return sim::Dice(seed);
}

}  // namespace

int Layout::nodes_on_leaf(int leaf) const {
  return std::min(nodes_per_leaf, nodes - leaf * nodes_per_leaf);
}

bool Layout::holds(const sim::Place& place, int node, int rail) const {
  return place.node.value_or(node) == node && place.rail.value_or(rail) == rail &&
         (!place.leaf || *place.leaf == node / nodes_per_leaf);
}

std::string Case::scenario() const {
  std::string faults;
  for (const Label& label : labels) {
    faults += (faults.empty() ? "" : ", ") + label.fault;
  }
  return scenario_of(layout, faults);
}

std::string Case::healthy_scenario() const {
  Layout other_day = layout;
  ++other_day.seed;
  return scenario_of(other_day, "");
}

std::vector<std::string_view> case_kinds() {
  std::vector<std::string_view> names(case_table.size());
  std::ranges::transform(case_table, names.begin(), &CaseKind::name);
  return names;
}

Case single_fault_case(std::string_view kind, std::uint64_t seed) {
  sim::Dice dice = dice_for(kind, seed);
  Case made{random_layout(dice)};
  Maker maker{dice, made};
  made.labels.push_back(std::ranges::find(case_table, kind, &CaseKind::name)->make(maker));
  return made;
}

Case five_fault_case(std::uint64_t seed) {
  constexpr int least_nodes = 12;  // so that most nodes are healthy
  sim::Dice dice = dice_for("five", seed);
  Case made{random_layout(dice)};
  while (made.layout.nodes < least_nodes) {
    made.layout = random_layout(dice);
  }
  while (made.labels.size() < 5) {
    const CaseKind& kind = case_table[dice.below(case_table.size())];
    Case trial{made.layout};
    Maker maker{dice, trial};
    if (kind.combines) {
      Label label = kind.make(maker);
      const auto clashes = [&](const Label& other) {
        const bool both_lost =
            label.codes.front() == node_lost && other.codes.front() == node_lost;  // rightly one finding
        return both_lost || overlap(made.layout, label.place, other.place);
      };
      if (trial.separable && std::ranges::none_of(made.labels, clashes)) {
        made.labels.push_back(std::move(label));
      }
    }
  }
  return made;
}

Case healthy_case(bool vm, std::uint64_t seed) {
  sim::Dice dice = dice_for(vm ? "vm" : "healthy", seed);
  Case made{random_layout(dice)};
  if (vm) {
    made.layout.vm = true;
    made.layout.noise = 0.007 + 0.013 * dice.uniform();
  }
  return made;
}

Case sensitivity_case(std::string_view kind, double value, double noise, std::uint64_t seed) {
  sim::Dice dice = dice_for("sensitivity", seed);
  Case made{
      {.nodes = 16, .rails = 4, .nodes_per_leaf = 8, .uplinks_per_leaf = 8, .noise = noise, .seed = dice.next() >> 32}};
  Maker maker{dice, made};
  maker.direction = one_of(dice, {Direction::tx, Direction::rx});
  made.labels.push_back(maker.directed(kind, kind == "loss" ? lossy : slow, Maker::valued(value)));
  return made;
}

}  // namespace fabric_probe::bench
