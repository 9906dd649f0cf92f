// Accuracy of diagnosis on seeded, labelled, simulated scenarios. Exits 1 where a target is missed.

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <boost/program_options.hpp>
#include <functional>
#include <future>
#include <iostream>
#include <stdexcept>
#include <thread>

#include "tests/bench/accuracy_score.hpp"

namespace fabric_probe::bench {
namespace {

constexpr std::uint64_t first_publication_seed = std::uint64_t{1} << 40;  // development seeds lie below it

struct Campaign {
  std::string seeds = "publication";
  std::uint32_t first = 0;
  std::uint32_t count = 400;
  std::uint32_t link_runs = 1'000'000;
  std::vector<std::string> kinds;
  bool show_misses = false;

  bool includes(std::string_view kind) const { return kinds.empty() || std::ranges::count(kinds, kind) > 0; }
  std::uint64_t first_seed() const { return (seeds == "dev" ? 0 : first_publication_seed) + first; }
};

/// On all cores; the sum does not depend on how many there are.
Score score_cases(const Campaign& campaign, std::size_t count, const std::function<Case(std::uint64_t)>& make) {
  std::vector<Score> scores(count);
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(std::max(1U, std::thread::hardware_concurrency()));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t index = next++; index < count; index = next++) {
        scores[index] = run_and_score(make(campaign.first_seed() + index));
      }
    });
  }
  std::ranges::for_each(workers, &std::future<void>::get);
  Score total;
  for (const Score& score : scores) {
    total.add(score);
  }
  return total;
}

void print_misses(const Campaign& campaign, const Score& score) {
  std::cout << (campaign.show_misses ? score.misses : "") << std::flush;
}

bool print_target(bool met, std::string_view target) {
  fmt::print("{}: {}\n\n", met ? "met" : "MISSED", target);
  return met;
}

constexpr std::string_view row_layout = "{:<14}{:>6}{:>10}{:>8}{:>9}{:>8}{:>10}  |{:>10}{:>8}  |{:>10}{:>8}\n";

void print_heading() {
  fmt::print("{:<67}|{:>18}  |{:>18}\n", "", "93% of best", "30% off median");
  fmt::print(row_layout, "kind", "runs", "precision", "recall", "located", "exact", "confirmed", "precision", "recall",
             "precision", "recall");
}

void print_row(std::string_view name, const Score& score) {
  fmt::print(row_layout, name, score.exact.whole, score.precision.text(), score.recall.text(),
             score.localisation.text(), score.exact.text(), score.confirmed.text(), score.rules[0].precision.text(),
             score.rules[0].recall.text(), score.rules[1].precision.text(), score.rules[1].recall.text());
}

bool single_faults(const Campaign& campaign) {
  auto kinds = case_kinds();
  std::erase_if(kinds, [&](std::string_view kind) { return !campaign.includes(kind); });
  if (kinds.empty()) {
    return true;
  }
  fmt::print("One fault: 6-79 nodes, 2-8 rails, 0.1-0.8% noise; 5-95% slow, or loss of 3e-5 to 3e-2\n");
  print_heading();
  Score total;
  std::vector<std::string_view> weak_kinds;
  for (const std::string_view kind : kinds) {
    const Score score = score_cases(campaign, campaign.count, [&](auto seed) { return single_fault_case(kind, seed); });
    print_row(kind, score);
    print_misses(campaign, score);
    total.add(score);
    if (!score.exact.at_least(0.99)) {
      weak_kinds.push_back(kind);
    }
  }
  print_row("all", total);
  fmt::print(R"(
precision  findings with a fault's cause, place and direction     recall     faults with a finding of their cause
located    of those, in the right place and direction             exact      runs with that finding and no other
confirmed  right findings of severity "fault"
A note of congestion is not counted as another finding: healthy flows collide too. The two rules only flag pairs, so
they are credited whenever a flagged survey sample has an end in the faulty place, or its port is down. They flag every
collision too, so they are scored only on the runs most fair to them: non-blocking leaves with adaptive routing.
By rule: a uniform deficit under 20% has a baseline; slow pairs and leaf pairs are probed by the nightly profile; and
{} switch faults and swaps at a leaf with under 3 nodes, which is too few to tell leaf from link, are left out.
Kinds under 99% exact: {}
)",
             total.inseparable_runs, weak_kinds.empty() ? "none" : fmt::format("{}", fmt::join(weak_kinds, ", ")));
  return print_target(total.exact.at_least(0.99), "at least 99% of single faults give exactly the right finding");
}

bool five_faults(const Campaign& campaign) {
  fmt::print("Five faults at once: 12 nodes or more, on different hosts, none under a faulty switch or rail\n");
  print_heading();
  const Score score = score_cases(campaign, 2 * std::size_t{campaign.count}, five_fault_case);
  print_row("five", score);
  print_misses(campaign, score);
  return print_target(score.found.at_least(0.95),
                      fmt::format("at least 95% are found with their cause, place and direction ({} of {})",
                                  score.found.text(), score.found.whole));
}

bool healthy_links(const Campaign& campaign) {
  constexpr std::string_view layout = "{:<28}{:>7}{:>11}{:>7}{:>9}{:>12}  |{:>13}{:>16}\n";
  fmt::print("{:<76}|{:>29}\n", "Healthy clusters", "collision-free runs flagged");
  fmt::print(layout, "noise", "runs", "link-runs", "fault", "suspect", "incomplete", "93% of best", "30% off median");
  Score total;
  for (const bool vm : {false, true}) {
    const std::size_t wanted_links = vm ? campaign.link_runs / 4 : campaign.link_runs - campaign.link_runs / 4;
    std::size_t runs = 0;
    for (std::size_t links = 0; links < wanted_links; ++runs) {
      const Layout drawn = healthy_case(vm, campaign.first_seed() + runs).layout;
      links += static_cast<std::size_t>(drawn.nodes) * drawn.rails;
    }
    const Score score = score_cases(campaign, runs, [&](auto seed) { return healthy_case(vm, seed); });
    fmt::print(layout, vm ? "VMs: 0.7-2%, heavy tail" : "bare metal: 0.1-0.8%", runs, score.links,
               score.faults_reported, score.suspects_reported, score.incomplete_runs, score.rules[0].alarms.text(),
               score.rules[1].alarms.text());
    print_misses(campaign, score);
    total.add(score);
  }
  return print_target(
      total.faults_reported + total.incomplete_runs == 0 && total.suspects_reported * 100'000 <= total.links,
      "no fault, and at most one suspect in 100,000 link-runs");
}

/// Steps down from the worst harm, and stops at the first that is not found exactly in 95% of runs.
std::string smallest_found(const Campaign& campaign, std::string_view kind, double noise,
                           const std::vector<double>& harms) {
  const bool slow = kind == "slow";
  std::string smallest = "none";
  for (const double harm : harms) {
    const Score score = score_cases(campaign, (campaign.count + 1) / 2, [&](auto seed) {
      return sensitivity_case(kind, slow ? 1 - harm : harm, noise, seed);
    });
    if (!score.exact.at_least(0.95)) {
      break;
    }
    smallest = slow ? fmt::format("{:g}%", 100 * harm) : fmt::format("{:g}", harm);
  }
  return smallest;
}

void sensitivity(const Campaign& campaign) {
  constexpr std::string_view layout = "{:<8}{:>10}{:>12}\n";
  fmt::print("The least harm to one link that 95% of pre-job runs find exactly (16 nodes, 4 rails, 400G)\n");
  fmt::print(layout, "noise", "deficit", "loss rate");
  for (const double noise : {0.001, 0.003, 0.008}) {
    fmt::print(layout, fmt::format("{:g}%", 100 * noise),
               smallest_found(campaign, "slow", noise, {0.1, 0.07, 0.05, 0.045, 0.04, 0.035, 0.03, 0.025, 0.02, 0.01}),
               smallest_found(campaign, "loss", noise, {1e-4, 3e-5, 1e-5, 5e-6, 3e-6, 2e-6, 1e-6, 3e-7, 1e-7}));
  }
}

/// Absent after printing the help.
std::optional<Campaign> read_campaign(int argc, char** argv) {
  namespace po = boost::program_options;
  Campaign campaign;
  auto kinds = case_kinds();
  kinds.insert(kinds.end(), {"five", "healthy", "sensitivity"});
  const std::string kind_help = fmt::format("only these: {}", fmt::join(kinds, " "));
  po::options_description options("Usage: bench_accuracy [options]", 110);
  auto add = options.add_options();
  add("help", "show this");
  add("seeds", po::value(&campaign.seeds)->default_value(campaign.seeds),
      "publication, or dev while changing diagnosis");
  add("first", po::value(&campaign.first)->default_value(campaign.first), "first seed within that set");
  add("count", po::value(&campaign.count)->default_value(campaign.count), "scenarios of each kind");
  add("link-runs", po::value(&campaign.link_runs)->default_value(campaign.link_runs), "healthy links to probe");
  add("kind", po::value(&campaign.kinds)->multitoken(), kind_help.c_str());
  add("misses", po::bool_switch(&campaign.show_misses), "print the scenario and findings of each miss");
  po::variables_map given;
  po::store(po::command_line_parser(argc, argv).options(options).positional({}).run(), given);
  po::notify(given);
  if (given.contains("help")) {
    std::cout << options;
    return std::nullopt;
  }
  if (campaign.seeds != "dev" && campaign.seeds != "publication") {
    throw std::invalid_argument("--seeds must be dev or publication");
  }
  if (campaign.count == 0 || campaign.count > 1'000'000 || campaign.link_runs == 0 ||
      campaign.link_runs > 100'000'000) {
    throw std::invalid_argument("--count must be 1 to 1000000, and --link-runs 1 to 100000000");
  }
  for (const std::string& kind : campaign.kinds) {
    if (std::ranges::count(kinds, kind) == 0) {
      throw std::invalid_argument(fmt::format("--kind {} is unknown; {}", kind, kind_help));
    }
  }
  return campaign;
}

bool run_campaign(const Campaign& campaign) {
  fmt::print("SIMULATED fabrics; {} seeds from {}\n\n", campaign.seeds, campaign.first);
  bool met = single_faults(campaign);
  met &= !campaign.includes("five") || five_faults(campaign);
  met &= !campaign.includes("healthy") || healthy_links(campaign);
  if (campaign.includes("sensitivity")) {
    sensitivity(campaign);
  }
  return met;
}

}  // namespace
}  // namespace fabric_probe::bench

int main(int argc, char** argv) {
  try {
    const auto campaign = fabric_probe::bench::read_campaign(argc, argv);
    return !campaign || fabric_probe::bench::run_campaign(*campaign) ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "bench_accuracy: " << error.what() << '\n';
    return 64;
  }
}
