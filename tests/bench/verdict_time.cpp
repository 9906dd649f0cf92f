// How long a pre-job run keeps a job waiting, on the simulated clock, which charges the coordinator's cost too.
// Exits 1 where a target is missed.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <set>
#include <span>

#include "probes/sim/dice.hpp"
#include "support/statistics.hpp"
#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe::bench {
namespace {

constexpr std::array networks{"infiniband", "roce"};

JudgedRun run_on(std::string_view network, int nodes, int seed, std::string_view faults, const RunHeader& header = {}) {
  return simulate_run(
      fmt::format(R"({{"network": "{}", "nodes": {}, "seed": {}, "faults": [{}]}})", network, nodes, seed, faults),
      header);
}

bool print_times(std::string_view what, std::string_view network, const std::vector<double>& times_s, double limit_s) {
  const bool met = std::ranges::max(times_s) <= limit_s;
  fmt::print("{:<22}{:<12}{:>5}{:>10.1f}{:>11.1f}{:>10g}  {}\n", what, network, times_s.size(), median(times_s),
             std::ranges::max(times_s), limit_s, met ? "met" : "MISSED");
  return met;
}

void print_heading(std::string_view title) {
  fmt::print("\n{:<34}{:>5}{:>10}{:>11}{:>10}\n", title, "runs", "median s", "longest s", "target s");
}

bool healthy_runs() {
  struct Size {
    int nodes;
    int runs;
    double limit_s;
    std::size_t networks;
  };
  print_heading("Healthy");
  bool met = true;
  for (const Size size : {Size{48, 20, 4, 2}, Size{1024, 3, 5, 2}, Size{16384, 1, 12, 1}}) {
    for (const char* network : std::span(networks).first(size.networks)) {
      std::vector<double> times_s;
      for (int seed = 1; seed <= size.runs; ++seed) {
        const RunResult result = run_on(network, size.nodes, seed, "").result;
        met &= result.verdict == Verdict::healthy;
        times_s.push_back(result.elapsed->count());
      }
      met &= print_times(fmt::format("{} nodes", size.nodes), network, times_s, size.limit_s);
    }
  }
  return met;
}

bool one_fault() {
  constexpr int runs = 5;
  constexpr std::string_view link = R"("link": "n7:mlx5_3:1")";
  constexpr std::string_view leaf = R"("switch": "leaf3-0")";
  struct Fault {
    std::string_view name;
    std::string_view kind;
    std::string_view place;
    std::string_view more;
  };
  constexpr auto faults = std::to_array<Fault>({
      {"20% slow", "slow", link, R"(, "value": 0.8, "direction": "tx")"},
      {"3.5% slow", "slow", link, R"(, "value": 0.965, "direction": "rx")"},
      {"slow at times", "intermittent", link, R"(, "value": 0.6)"},
      {"loss of 1e-3", "loss", link, R"(, "value": 1e-3, "direction": "tx")"},
      {"loss of 2e-6", "loss", link, R"(, "value": 2e-6, "direction": "rx")"},
      {"bit errors", "bit-errors", link, R"(, "value": 1e-4)"},
      {"black hole", "blackhole", link, ""},
      {"small MTU", "mtu", link, ""},
      {"latency", "latency", link, R"(, "value": 20)"},
      {"corrupt data", "corrupt", link, ""},
      {"down", "down", link, ""},
      {"flap", "flap", link, R"(, "at": 0.5)"},
      {"trained low", "rate", link, R"(, "value": 200)"},
      {"GPU path", "gpu-path", link, R"(, "value": 0.6)"},
      {"ACS", "acs", link, ""},
      {"PCIe width", "pcie-width", link, ""},
      {"partition", "pkey", R"("host": "n7")", ""},
      {"slow node", "slow", R"("host": "n7")", R"(, "value": 0.7)"},
      {"crashed node", "crash", R"("host": "n7")", R"(, "at": 0.5)"},
      {"slow leaf", "switch", leaf, R"(, "value": 0.7)"},
      {"dead leaf", "blackhole", leaf, ""},
      {"slow rail", "rail", R"("rail": 3)", R"(, "value": 0.7)"},
      {"lossy uplink", "loss", R"("uplink": "leaf3-0/2")", R"(, "value": 1e-3)"},
      {"dead uplink", "blackhole", R"("uplink": "leaf3-0/2")", ""},
  });
  print_heading("One fault at 48 nodes");
  bool met = true;
  for (const Fault& fault : faults) {
    for (const char* network : networks) {
      std::vector<double> times_s;
      for (int seed = 1; seed <= runs; ++seed) {
        const std::string json = fmt::format(R"({{"kind": "{}", {}{}}})", fault.kind, fault.place, fault.more);
        times_s.push_back(run_on(network, 48, seed, json).result.elapsed->count());
      }
      met &= print_times(fault.name, network, times_s, 10);
    }
  }
  return met;
}

/// By link id.
std::map<std::string, std::string> draw_bad_links(int nodes, int seed) {
  constexpr int rails = 8;
  constexpr std::array directions{"tx", "rx", "both"};
  sim::Dice dice(seed, nodes);
  std::map<std::string, std::string> faults;
  while (std::ssize(faults) * 20 < std::ptrdiff_t{nodes} * rails) {
    const int node = dice.below(nodes);
    const std::string id = fmt::format("n{}:mlx5_{}:1", node, dice.below(rails));
    const double size = dice.uniform();
    const char* direction = directions.at(dice.below(3));
    const std::array kinds{
        fmt::format(R"("slow", "value": {:.3f}, "direction": "{}")", 0.1 + 0.8 * size, direction),
        fmt::format(R"("loss", "value": {:.3g}, "direction": "{}")", std::pow(10, -2 - 3 * size), direction),
        fmt::format(R"("bit-errors", "value": {:.3g})", std::pow(10, -3 - 2 * size)),
        fmt::format(R"("latency", "value": {:.0f})", 10 + 90 * size),
        std::string(R"("rate", "value": 200)"),
        std::string(R"("blackhole")"),
        std::string(R"("mtu")"),
        std::string(R"("down")")};
    faults[id] = fmt::format(R"({{"link": "{}", "kind": {}}})", id, kinds.at(dice.below(std::ssize(kinds))));
  }
  return faults;
}

bool broken_cluster() {
  constexpr int nodes = 1024;
  fmt::print("\n{} nodes on RoCE with 5% of the links bad in eight ways, and --deadline 30\n", nodes);
  fmt::print("seed  bad links  confirmed  read ok  others accused  took s\n");
  bool met = true;
  for (int seed = 1; seed <= 3; ++seed) {
    const auto faults = draw_bad_links(nodes, seed);
    std::string list;
    for (const auto& [id, fault] : faults) {
      list += (list.empty() ? "" : ",") + fault;
    }
    const RunResult result = run_on("roce", nodes, seed, list, {.settings = {.deadline = Seconds{30}}}).result;
    std::set<std::string> confirmed;
    std::set<std::string> wronged;
    for (const Finding& finding : result.findings) {
      for (const std::string& id : finding.links) {
        if (!faults.contains(id) && finding.severity != Severity::note) {
          wronged.insert(id);
        } else if (finding.severity == Severity::fault) {
          confirmed.insert(id);
        }
      }
    }
    const auto read_ok = std::ranges::count_if(result.links, [&](const LinkResult& link) {
      return link.status == LinkStatus::ok && faults.contains(link.id);
    });
    const double share = static_cast<double>(confirmed.size()) / static_cast<double>(faults.size());
    const bool is_met = share >= 0.98 && read_ok == 0 && wronged.empty();
    fmt::print("{:>4}{:>11}{:>10.1f}%{:>9}{:>16}{:>8.1f}  {}\n", seed, faults.size(), 100 * share, read_ok,
               wronged.size(), result.elapsed->count(), is_met ? "met" : "MISSED");
    met &= is_met;
  }
  return met;
}

}  // namespace
}  // namespace fabric_probe::bench

int main(int argc, char** argv) {
  using namespace fabric_probe::bench;
  const std::map<std::string_view, bool (*)()> parts{
      {"healthy", healthy_runs}, {"one-fault", one_fault}, {"broken", broken_cluster}};
  std::vector<std::string_view> names(argv + 1, argv + argc);
  if (names.empty()) {
    names = {"healthy", "one-fault", "broken"};
  }
  std::erase(names, "--only");
  if (!std::ranges::all_of(names, [&](std::string_view name) { return parts.contains(name); })) {
    fmt::print(stderr, "Usage: bench_verdict_time [--only healthy|one-fault|broken...]\n");
    return 64;
  }
  fmt::print("SIMULATED fabrics of 8 rails at 400 Gb/s, with GPUs\n");
  bool met = true;
  for (const std::string_view name : names) {
    met &= parts.at(name)();
  }
  return met ? 0 : 1;
}
