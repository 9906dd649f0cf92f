#include "tests/bench/accuracy_sections.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <functional>

#include "tests/bench/accuracy_score.hpp"
#include "tests/bench/accuracy_uplinks.hpp"

namespace fabric_probe::bench {
namespace {

using Grades = std::vector<Grade>;
using Test = std::function<bool(const Grade&)>;

Grades grade_cases(const Campaign& campaign, std::size_t count, const std::function<Case(std::uint64_t)>& make) {
  return for_each_seed(campaign, count, [&](std::uint64_t seed) { return run_and_grade(make(seed)); });
}

Grades those(Grades grades, const Test& test) {
  std::erase_if(grades, std::not_fn(test));
  return grades;
}

Ratio share_of(const Grades& grades, const Test& test) {
  return {static_cast<std::size_t>(std::ranges::count_if(grades, test)), grades.size()};
}

std::size_t sum_of(const Grades& grades, std::size_t Grade::* count) {
  std::size_t sum = 0;
  for (const Grade& grade : grades) {
    sum += grade.*count;
  }
  return sum;
}

Test reaching(Reach reach) {
  return [reach](const Grade& grade) { return grade.reach == reach; };
}

Test blaming_at(Severity severity) {
  return [severity](const Grade& grade) { return grade.worst_on_healthy_host == severity; };
}

void print_misses(const Campaign& campaign, const Grades& grades) {
  for (const Grade& grade : grades) {
    fmt::print("{}", campaign.show_misses ? grade.miss : "");
  }
  static_cast<void>(std::fflush(stdout));
}

using RowPrinter = void (*)(std::string_view, const Grades&);

/// Prints a row for each kind, and returns all of their grades.
Grades grade_kinds(const Campaign& campaign, Family family, Sizes sizes, RowPrinter print_row) {
  Grades all;
  for (const std::string_view kind : case_kinds(family, sizes)) {
    if (campaign.kinds.empty() || std::ranges::count(campaign.kinds, kind) > 0) {
      const Grades grades =
          grade_cases(campaign, campaign.count, [&](auto seed) { return single_fault_case(kind, sizes, seed); });
      print_row(kind, grades);
      print_misses(campaign, grades);
      all.insert(all.end(), grades.begin(), grades.end());
    }
  }
  return all;
}

void print_totals(const Grades& all, RowPrinter print_row) {
  print_row("all", all);
  for (const bool scattered : {false, true}) {
    for (const bool has_map : {true, false}) {
      print_row(
          fmt::format("  {}, {}", scattered ? "scattered" : "packed", has_map ? "map" : "no map"),
          those(all, [&](const Grade& grade) { return grade.scattered == scattered && grade.has_map == has_map; }));
    }
  }
}

constexpr std::string_view single_layout =
    "{:<20}{:>6}{:>8}{:>9}  |{:>6}{:>8}  |{:>6}{:>8}  |{:>6}{:>8}  |{:>6}{:>8}  |{:>7}\n";

void print_single_heading(std::string_view title) {
  fmt::print("{}\n{:<45}|{:>14}  |{:>14}  |{:>14}  |{:>14}  |{:>7}\n", title, "", "above", "below", "none stated",
             "inseparable", "blames");
  fmt::print(single_layout, "kind", "runs", "exact", "located", "runs", "exact", "runs", "exact", "runs", "exact",
             "runs", "noticed", "healthy");
}

void print_single_row(std::string_view name, const Grades& grades) {
  const Grades separable = those(grades, &Grade::separable);
  const Ratio above = share_of(those(separable, reaching(Reach::above)), &Grade::exact);
  const Ratio below = share_of(those(separable, reaching(Reach::below)), &Grade::exact);
  const Ratio unstated = share_of(those(separable, reaching(Reach::unstated)), &Grade::exact);
  const Ratio noticed = share_of(those(grades, std::not_fn(&Grade::separable)), &Grade::noticed);
  fmt::print(single_layout, name, separable.size(), share_of(separable, &Grade::exact).text(),
             share_of(separable, &Grade::exact_but_for_severity).text(), above.whole, above.text(), below.whole,
             below.text(), unstated.whole, unstated.text(), noticed.whole, noticed.text(),
             share_of(grades, &Grade::blames_healthy_host).part);
}

/// A run that states no sensitivity is held to every fault, so that saying nothing cannot meet the target.
bool print_exact_target(const Grades& all, std::string_view which) {
  const Grades due = those(all, [](const Grade& grade) { return grade.separable && grade.reach != Reach::below; });
  const Ratio exact = share_of(due, &Grade::exact);
  return print_target(exact.at_least(0.99),
                      fmt::format("at least 99% of {} are exact ({} of {})", which, exact.text(), exact.whole));
}

std::string median_stated(const Grades& grades, std::optional<double> Sensitivity::* figure) {
  std::vector<double> stated;
  for (const Grade& grade : grades) {
    if (const auto value = grade.stated.*figure) {
      stated.push_back(*value);
    }
  }
  std::ranges::sort(stated);
  return stated.empty() ? "none" : fmt::format("{:.2g}", stated[stated.size() / 2]);
}

Ratio rule_share(const Grades& grades, std::size_t rule, bool RuleGrade::* flags) {
  return share_of(those(grades, [](const Grade& grade) { return !grade.rules.empty(); }),
                  [&](const Grade& grade) { return grade.rules[rule].*flags; });
}

bool inferred_faults(const Campaign& campaign) {
  print_single_heading("One fault, inferred from flows: 5-95% slow, or loss of 3e-5 to 3e-2");
  Grades all = grade_kinds(campaign, Family::inferred, Sizes::clear, print_single_row);
  print_totals(all, print_single_row);
  fmt::print(
      "Where flows do not collide, a pair at the fault is under 93% of the best in {} of runs, and 30% off the "
      "median in {}.\n\n",
      rule_share(all, 0, &RuleGrade::flags_the_fault).text(), rule_share(all, 1, &RuleGrade::flags_the_fault).text());
  print_single_heading("The same at the thresholds: 2-8% slow, or loss of 5e-7 to 3e-5");
  const Grades near = grade_kinds(campaign, Family::inferred, Sizes::at_the_thresholds, print_single_row);
  print_totals(near, print_single_row);
  all.insert(all.end(), near.begin(), near.end());
  fmt::print(R"(
exact           one finding, confirmed, with the cause, place, part and direction; a note of congestion may stand by it
located         the same, if only as a suspect
above, below    the run's own stated sensitivity; a fault that has no size, such as a black hole, is above it.
                It speaks of steady harm, so an intermittent fault, which is never more than a suspect, is below it
inseparable     a link alone on its leaf, or a leaf with under 3 of the job's nodes or nearly all; counted only here
blames healthy  runs with a suspect or fault against a link or host that has none
A uniform deficit under 20% is given a baseline, and a slow pair or pair of leaves the nightly profile.
The median stated sensitivity is a share of {} of the rate, and a loss of {}.
)",
             median_stated(all, &Sensitivity::slow_share), median_stated(all, &Sensitivity::loss_per_packet));
  return print_exact_target(all, "inferred single faults not below the stated sensitivity");
}

void print_read_back_row(std::string_view name, const Grades& grades) {
  const Grades separable = those(grades, &Grade::separable);
  fmt::print("{:<20}{:>6}{:>8}{:>16}\n", name, separable.size(), share_of(separable, &Grade::exact).text(),
             share_of(grades, &Grade::blames_healthy_host).part);
}

bool states_read_back(const Campaign& campaign) {
  fmt::print("One state or setting that a host reports\n{:<20}{:>6}{:>8}{:>16}\n", "kind", "runs", "exact",
             "blames healthy");
  const Grades all = grade_kinds(campaign, Family::read_back, Sizes::clear, print_read_back_row);
  print_read_back_row("all", all);
  return print_exact_target(all, "states that are read back");
}

constexpr std::string_view between_layout = "{:<20}{:>6}{:>9}{:>14}{:>16}\n";

void print_between_row(std::string_view name, const Grades& grades) {
  fmt::print(between_layout, name, grades.size(), share_of(grades, &Grade::noticed).text(),
             share_of(grades, blaming_at(Severity::fault)).part, share_of(grades, blaming_at(Severity::suspect)).part);
}

bool faults_between_switches(const Campaign& campaign) {
  fmt::print("One fault between switches, which the run's flows may never cross\n");
  fmt::print(between_layout, "kind", "runs", "noticed", "host at fault", "host suspected");
  const Grades all = grade_kinds(campaign, Family::between_switches, Sizes::clear, print_between_row);
  print_totals(all, print_between_row);
  fmt::print("A host that is alone on its leaf may be one of a path's candidates.\n");
  const Grades separable = those(all, &Grade::separable);
  fmt::print("In {} runs a host is alone on its leaf and no map says so; {} of them blame a host.\n",
             all.size() - separable.size(),
             share_of(all, &Grade::blames_healthy_host).part - share_of(separable, &Grade::blames_healthy_host).part);
  return print_target(share_of(separable, &Grade::blames_healthy_host).part == 0,
                      "no host is blamed in the other runs");
}

constexpr std::string_view several_layout = "{:<20}{:>6}{:>8}{:>11}{:>9}{:>16}{:>16}\n";

void print_several_row(std::string_view name, const Grades& grades) {
  const std::size_t faults = sum_of(grades, &Grade::faults);
  fmt::print(several_layout, name, grades.size(), faults, Ratio{sum_of(grades, &Grade::confirmed), faults}.text(),
             Ratio{sum_of(grades, &Grade::located), faults}.text(),
             sum_of(grades, &Grade::other_faults) + sum_of(grades, &Grade::other_suspects),
             share_of(grades, &Grade::blames_healthy_host).part);
}

bool several_faults(const Campaign& campaign, std::string_view title, Case (*make)(std::uint64_t)) {
  fmt::print("{}\n", title);
  fmt::print(several_layout, "", "runs", "faults", "confirmed", "located", "other findings", "blames healthy");
  const Grades all = grade_cases(campaign, campaign.count, make);
  print_totals(all, print_several_row);
  print_misses(campaign, all);
  return print_target(Ratio{sum_of(all, &Grade::confirmed), sum_of(all, &Grade::faults)}.at_least(0.95),
                      "at least 95% are confirmed with their cause, place, part and direction");
}

bool five_faults(const Campaign& campaign) {
  return several_faults(campaign, "Five faults at once, on different hosts, none under a faulty switch or rail",
                        five_fault_case);
}

bool many_faults(const Campaign& campaign) {
  return several_faults(campaign, "2-10% of links slow or lossy, and at most half of those of any host or leaf",
                        many_fault_case);
}

bool healthy_links(const Campaign& campaign) {
  constexpr std::string_view layout = "{:<28}{:>7}{:>11}{:>7}{:>9}{:>12}  |{:>13}{:>16}\n";
  fmt::print("{:<76}|{:>29}\n", "Healthy clusters", "collision-free runs flagged");
  fmt::print(layout, "noise", "runs", "link-runs", "fault", "suspect", "incomplete", "93% of best", "30% off median");
  Grades all;
  for (const bool vm : {false, true}) {
    const std::size_t wanted_links = vm ? campaign.link_runs / 4 : campaign.link_runs - campaign.link_runs / 4;
    std::size_t runs = 0;
    for (std::size_t links = 0; links < wanted_links; ++runs) {
      const Layout drawn = healthy_case(vm, first_seed(campaign) + runs).layout;
      links += static_cast<std::size_t>(drawn.nodes) * drawn.rails;
    }
    const Grades grades = grade_cases(campaign, runs, [&](auto seed) { return healthy_case(vm, seed); });
    fmt::print(layout, vm ? "VMs: 0.7-2%, heavy tail" : "bare metal: 0.1-0.8%", runs, sum_of(grades, &Grade::links),
               sum_of(grades, &Grade::other_faults), sum_of(grades, &Grade::other_suspects),
               share_of(grades, &Grade::incomplete).part, rule_share(grades, 0, &RuleGrade::flags_any).text(),
               rule_share(grades, 1, &RuleGrade::flags_any).text());
    print_misses(campaign, grades);
    all.insert(all.end(), grades.begin(), grades.end());
  }
  return print_target(sum_of(all, &Grade::other_faults) + share_of(all, &Grade::incomplete).part == 0 &&
                          sum_of(all, &Grade::other_suspects) * 100'000 <= sum_of(all, &Grade::links),
                      "no fault, no incomplete run, and at most one suspect in 100,000 link-runs");
}

struct LeastHarm {
  double located = 1;
  double confirmed = 1;
};

/// Steps down from the worst harm, and stops at the first that is not located in 95% of runs.
LeastHarm least_harm_found(const Campaign& campaign, std::string_view kind, double noise,
                           std::initializer_list<double> harms, double target) {
  constexpr std::uint32_t fewest_runs = 20;  // to tell 95% from all
  LeastHarm least;
  bool still_confirmed = true;
  for (const double harm : harms) {
    const Grades grades = grade_cases(campaign, std::max(fewest_runs, campaign.count / 2),
                                      [&](auto seed) { return least_harm_case(kind, harm, noise, seed); });
    if (!share_of(grades, &Grade::exact_but_for_severity).at_least(0.95)) {
      print_misses(campaign, harm >= target ? grades : Grades{});
      break;
    }
    still_confirmed &= share_of(grades, &Grade::exact).at_least(0.95);
    least = {harm, still_confirmed ? harm : least.confirmed};
  }
  return least;
}

bool least_harm(const Campaign& campaign) {
  constexpr double target_deficit = 0.035;
  constexpr double target_loss = 2e-6;
  constexpr std::string_view layout = "{:<8}{:>16}{:>11}{:>15}{:>11}\n";
  const auto percent = [](double share) { return share < 1 ? fmt::format("{:g}%", 100 * share) : "none"; };
  const auto per_packet = [](double loss) { return loss < 1 ? fmt::format("{:g}", loss) : "none"; };
  fmt::print("The least harm to one link that 95% of pre-job runs find on a tidy fabric (16 nodes, 4 rails, 400G)\n");
  fmt::print(layout, "noise", "deficit located", "confirmed", "loss located", "confirmed");
  bool met = true;
  for (const double noise : {0.001, 0.003, 0.008}) {
    const LeastHarm slow = least_harm_found(campaign, "slow", noise,
                                            {0.1, 0.07, 0.05, 0.04, target_deficit, 0.03, 0.025, 0.02}, target_deficit);
    const LeastHarm loss =
        least_harm_found(campaign, "loss", noise, {3e-5, 1e-5, 5e-6, 3e-6, target_loss, 1e-6, 3e-7}, target_loss);
    fmt::print(layout, percent(noise), percent(slow.located), percent(slow.confirmed), per_packet(loss.located),
               per_packet(loss.confirmed));
    met &= slow.located <= target_deficit && loss.located <= target_loss;
  }
  return print_target(met, "a deficit of 3.5% and a loss of 2e-6 are located");
}

constexpr auto section_table = std::to_array<Section>({
    {"inferred", [] { return case_kinds(Family::inferred); }, inferred_faults},
    {"read-back", [] { return case_kinds(Family::read_back); }, states_read_back},
    {"between", [] { return case_kinds(Family::between_switches); }, faults_between_switches},
    {"uplinks", uplink_kinds, one_bad_uplink},
    {"capacity", {}, uplink_capacity},
    {"five", {}, five_faults},
    {"many", {}, many_faults},
    {"healthy", {}, healthy_links},
    {"least-harm", {}, least_harm},
});

}  // namespace

std::uint64_t first_seed(const Campaign& campaign) {
  constexpr std::uint64_t first_publication_seed = std::uint64_t{1} << 40;  // development seeds lie below it
  return (campaign.seeds == "dev" ? 0 : first_publication_seed) + campaign.first;
}

bool print_target(bool met, std::string_view target) {
  fmt::print("{}: {}\n\n", met ? "met" : "MISSED", target);
  return met;
}

std::span<const Section> sections() {
  return section_table;
}

}  // namespace fabric_probe::bench
