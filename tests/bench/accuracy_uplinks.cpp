#include "tests/bench/accuracy_uplinks.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cstdio>

#include "support/statistics.hpp"
#include "tests/bench/accuracy_score.hpp"
#include "tests/bench/accuracy_uplink_score.hpp"
#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe::bench {
namespace {

enum class UplinkMap { given, absent, either };

struct UplinkKind {
  std::string_view name;
  UplinkMap map;
  bool has_target;  // lossy cables must be named
  void (*build)(Layout&);
};

void use_infiniband(Layout& layout, bool adaptive) {
  layout.link_layer = LinkLayer::infiniband;
  layout.switch_latency /= 4;
  layout.adaptive_routing = adaptive;
  layout.destination_routing = !adaptive;
}

/// Half of its 256 cables go to the core.
void add_a_core(Layout& layout) {
  layout.rails = 4;
  pack_leaves(layout, 32, 8);
  layout.leaves_per_pod = 2;
  layout.uplinks_per_spine = layout.isolated_rails ? 2 : 8;
}

void leave_unnumbered(Layout& layout, bool name_ports) {
  layout.cables_per_spine = 2;
  layout.routers = {.unnumbered = true, .name_ports = name_ports};
}

constexpr auto uplink_kind_table = std::to_array<UplinkKind>({
    {"roce", UplinkMap::given, true, [](Layout&) {}},
    {"roce-no-map", UplinkMap::absent, true, [](Layout&) {}},
    {"ib-static", UplinkMap::given, true, [](Layout& layout) { use_infiniband(layout, false); }},
    {"ib-adaptive", UplinkMap::given, true, [](Layout& layout) { use_infiniband(layout, true); }},
    {"three-tiers", UplinkMap::either, false, add_a_core},
    {"three-tiers-ib", UplinkMap::given, false,
     [](Layout& layout) {
       add_a_core(layout);
       use_infiniband(layout, true);
     }},
    {"parallel-cables", UplinkMap::either, false, [](Layout& layout) { layout.cables_per_spine = 2; }},
    {"port-names", UplinkMap::either, false, [](Layout& layout) { leave_unnumbered(layout, true); }},
    {"unnumbered", UplinkMap::either, false, [](Layout& layout) { leave_unnumbered(layout, false); }},
    {"silent-spines", UplinkMap::either, false,
     [](Layout& layout) { layout.routers.silent = sim::SilentRouters::spines; }},
    {"silent-routers", UplinkMap::either, false,
     [](Layout& layout) { layout.routers.silent = sim::SilentRouters::all; }},
    {"answer-from-exit", UplinkMap::either, false, [](Layout& layout) { layout.routers.answer_from_exit = true; }},
    {"queue-pair-hash", UplinkMap::either, false, [](Layout& layout) { layout.routers.hash_queue_pair = true; }},
    {"roce-adaptive", UplinkMap::either, false, [](Layout& layout) { layout.adaptive_routing = true; }},
    {"spraying", UplinkMap::either, false, [](Layout& layout) { layout.routers.spray = true; }},
});

/// An untidy RoCE fabric whose job fills leaves that have 256 uplinks in all.
Layout layout_of_256_uplinks(sim::Dice& dice) {
  Layout layout = random_layout(dice);
  const auto [rails, nodes_per_leaf] =
      one_of(dice, {std::pair{8, 16}, {4, 16}, {8, 8}, {4, 8}, {2, 32}, {2, 16}, {1, 16}});
  layout.rails = rails;
  pack_leaves(layout, 256 / rails, nodes_per_leaf);
  layout.scattered = dice.below(3) == 0;
  layout.link_layer = LinkLayer::ethernet;
  layout.switch_latency = Micros{log_uniform(dice, 0.4, 2)};
  layout.adaptive_routing = layout.destination_routing = false;
  return layout;
}

UplinkCase uplink_case(const UplinkKind& kind, FindingCode code, std::uint64_t seed) {
  sim::Dice dice(seed, &kind - uplink_kind_table.data(), code);
  UplinkCase made{.layout = layout_of_256_uplinks(dice), .code = code};
  made.layout.fabric_map = kind.map == UplinkMap::either ? dice.below(2) == 0 : kind.map == UplinkMap::given;
  kind.build(made.layout);
  const sim::Wiring wiring(made.layout);
  int number = dice.below(static_cast<int>(wiring.cable_count()));
  for (; number >= wiring.uplink_count(made.cable.lower); ++made.cable.lower) {
    number -= wiring.uplink_count(made.cable.lower);
  }
  made.cable.number = number;
  made.direction = one_of(dice, {Direction::tx, Direction::tx, Direction::rx, Direction::rx, Direction::both});
  const std::string harm =
      code == FindingCode::lossy  ? fmt::format(R"("loss", "value": {:.3g})", log_uniform(dice, 1e-4, 3e-2))
      : code == FindingCode::slow ? fmt::format(R"("slow", "value": {:.3g})", 0.25 + 0.5 * dice.uniform())
                                  : R"("blackhole")";
  made.scenario = scenario_json(made.layout, fmt::format(R"({{"kind": {}, "uplink": "{}", "direction": "{}"}})", harm,
                                                         wiring.link_of(made.cable).id, name_of(made.direction)));
  return made;
}

UplinkGrade run_uplink_case(const UplinkCase& labelled) {
  RunHeader header;
  header.settings.switch_counters = labelled.layout.link_layer == LinkLayer::infiniband;
  return grade_uplink_run(labelled, simulate_run(labelled.scenario, header));
}

constexpr std::string_view uplink_layout = "{:<18}{:<13}{:>5}{:>8}{:>11}{:>9}{:>7}{:>6}{:>9}  |{:>8}\n";

Ratio share_of_uplink_runs(const std::vector<UplinkGrade>& grades, bool UplinkGrade::* holds) {
  return {static_cast<std::size_t>(std::ranges::count(grades, true, holds)), grades.size()};
}

void print_uplink_row(std::string_view kind, FindingCode code, const std::vector<UplinkGrade>& grades) {
  Ratio voted;
  std::vector<double> seconds;
  for (const UplinkGrade& grade : grades) {
    seconds.push_back(grade.elapsed.count());
    if (grade.voted) {
      voted.count(*grade.voted);
    }
  }
  const auto share = [&](bool UplinkGrade::* holds) { return share_of_uplink_runs(grades, holds); };
  fmt::print(uplink_layout, kind, name_of(code), grades.size(), share(&UplinkGrade::named).text(),
             share(&UplinkGrade::confirmed).text(), share(&UplinkGrade::noticed).text(),
             share(&UplinkGrade::wrong_part).part, share(&UplinkGrade::blames_a_host).part,
             fmt::format("{:.0f}", median(std::move(seconds))), voted.text());
}

struct CapacityGrade {
  bool is_flagged = false;  // by a finding of congestion that is more than a note
  bool names_the_leaf = false;
  std::string answer;
};

CapacityGrade grade_capacity(const Layout& layout, const std::string& faults, const std::string& leaf) {
  RunHeader header;
  header.thresholds.expected_oversubscription = static_cast<double>(layout.nodes_per_leaf) / layout.uplinks_per_leaf;
  const std::string scenario = scenario_json(layout, faults);
  const RunResult result = simulate_run(scenario, header).result;
  CapacityGrade grade{.answer = scenario + "\n" + describe_findings(result) + "\n"};
  for (const Finding& finding : result.findings) {
    if (finding.code == FindingCode::congested && finding.severity != Severity::note) {
      const bool is_first = !std::exchange(grade.is_flagged, true);
      grade.names_the_leaf = is_first && (finding.part == leaf || std::ranges::count(finding.candidates, leaf) > 0);
    }
  }
  return grade;
}

CapacityGrade healthy_capacity_run(std::uint64_t seed) {
  sim::Dice dice(seed, 1);
  Layout layout = random_layout(dice);
  layout.fabric_map = true;
  layout.rails = 2;
  if (!layout.scattered) {
    const int nodes_per_leaf = one_of(dice, {8, 16, 16, 32});
    pack_leaves(layout, nodes_per_leaf + 4 + dice.below(4 * nodes_per_leaf), nodes_per_leaf);
    layout.scattered = dice.below(3) == 0;
    layout.leaves_per_rail += layout.scattered ? dice.below(3) : 0;
  }
  layout.uplinks_per_leaf = layout.nodes_per_leaf / one_of(dice, {1, 1, 2, 4});
  if (dice.below(3) == 0) {
    layout.leaves_per_pod = 2;
    layout.uplinks_per_spine = one_of(dice, {1, 2, 4});
  }
  return grade_capacity(layout, "", "");
}

CapacityGrade narrow_leaf_run(std::uint64_t seed, bool adaptive, int uplinks_left) {
  sim::Dice dice(seed, 2);
  Layout layout = random_layout(dice);
  layout.fabric_map = true;
  layout.rails = 2;
  pack_leaves(layout, 16 * one_of(dice, {2, 4, 6}), 16);
  layout.adaptive_routing = adaptive;
  layout.destination_routing &= !adaptive;
  const std::string leaf = sim::leaf_name(dice.below(layout.rails), dice.below(layout.leaves_per_rail));
  std::vector<std::string> faults;
  for (int uplink = uplinks_left; uplink < layout.uplinks_per_leaf; ++uplink) {
    faults.push_back(fmt::format(R"({{"kind": "down", "uplink": "{}/{}"}})", leaf, uplink));
  }
  return grade_capacity(layout, fmt::format("{}", fmt::join(faults, ", ")), leaf);
}

}  // namespace

std::vector<std::string_view> uplink_kinds() {
  std::vector<std::string_view> names;
  std::ranges::transform(uplink_kind_table, std::back_inserter(names), &UplinkKind::name);
  return names;
}

bool one_bad_uplink(const Campaign& campaign) {
  fmt::print("One bad cable among 256 between switches: loss of 1e-4 to 3e-2, 25-75% of the rate, or a black hole\n");
  fmt::print(uplink_layout, "kind", "fault", "runs", "named", "confirmed", "noticed", "wrong", "host", "seconds",
             "voting");
  std::optional<bool> are_named;  // absent where no kind with that target was run
  std::size_t false_answers = 0;
  for (const UplinkKind& kind : uplink_kind_table) {
    if (!campaign.kinds.empty() && std::ranges::count(campaign.kinds, kind.name) == 0) {
      continue;
    }
    for (const FindingCode code : {FindingCode::lossy, FindingCode::slow, FindingCode::unreachable}) {
      const bool has_target = kind.has_target && code == FindingCode::lossy;
      const auto grades = for_each_seed(campaign, has_target ? campaign.count : (campaign.count + 3) / 4,
                                        [&](auto seed) { return run_uplink_case(uplink_case(kind, code, seed)); });
      print_uplink_row(kind.name, code, grades);
      if (has_target) {
        are_named = are_named.value_or(true) && share_of_uplink_runs(grades, &UplinkGrade::named).at_least(0.95);
      }
      const bool wants_name = kind.has_target || !campaign.kinds.empty();
      for (const UplinkGrade& grade : grades) {
        const bool is_false = grade.wrong_part || grade.blames_a_host;
        false_answers += is_false ? 1 : 0;
        fmt::print("{}", campaign.show_misses && (is_false || (wants_name && !grade.named)) ? grade.answer : "");
      }
      static_cast<void>(std::fflush(stdout));
    }
  }
  fmt::print(R"(
named    exactly one finding: the right code, scope switch-link, and the right ends in the right order
noticed  any suspect or fault
wrong    runs with a finding whose cable, switch or candidates leave the bad cable out
host     runs with a finding against a host
seconds  the median simulated time
voting   each bad flow votes for the hops of its recorded routes, and the bad cable alone gets the most;
         a black hole answers no trace, and so gets none
InfiniBand runs have --switch-counters. From three-tiers on, half of the RoCE runs have a map.
)");
  const bool is_true = print_target(false_answers == 0, "no wrong cable and no host is blamed");
  return (!are_named || print_target(*are_named, "at least 95% of lossy cables are named in the first four kinds")) &&
         is_true;
}

bool uplink_capacity(const Campaign& campaign) {
  fmt::print("Uplink capacity, with a map and --expect-oversubscription as built\n");
  const auto healthy = for_each_seed(campaign, std::size_t{2} * campaign.count, healthy_capacity_run);
  const auto flagged = std::ranges::count(healthy, true, &CapacityGrade::is_flagged);
  fmt::print("healthy, 1:1 to 4:1, two or three tiers: {} of {} runs flagged\n", flagged, healthy.size());
  for (const CapacityGrade& grade : healthy) {
    fmt::print("{}", campaign.show_misses && grade.is_flagged ? grade.answer : "");
  }
  constexpr std::string_view layout = "{:<34}{:>9}{:>9}\n";
  fmt::print(layout, "one leaf is named, of 16 uplinks", "adaptive", "hashed");
  for (const int left : {12, 8, 4, 3, 2, 1}) {
    const auto named = [&](bool adaptive) {
      const auto grades = for_each_seed(campaign, (campaign.count + 3) / 4,
                                        [&](auto seed) { return narrow_leaf_run(seed, adaptive, left); });
      return Ratio{static_cast<std::size_t>(std::ranges::count(grades, true, &CapacityGrade::names_the_leaf)),
                   grades.size()};
    };
    fmt::print(layout, fmt::format("  with {} left", left), named(true).text(), named(false).text());
  }
  return print_target(flagged == 0, "no healthy fabric is short of capacity");
}

}  // namespace fabric_probe::bench
