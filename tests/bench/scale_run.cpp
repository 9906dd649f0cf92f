// The real program on 1,638 and 16,384 simulated nodes: planned, simulated, diagnosed and written out.
// Exits 1 where a target is missed.

#include <fcntl.h>
#include <fmt/format.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <vector>

#include "record/units.hpp"
#include "tests/common/files.hpp"

namespace fabric_probe::bench {
namespace {

constexpr int fault_exit_code = 2;

struct RunCost {
  Seconds wall{0};
  Seconds cpu{0};
  double peak_mib = 0;
  double written_mib = 0;
  Seconds simulated{0};
};

Seconds seconds_in(const timeval& time) {
  return std::chrono::seconds{time.tv_sec} + std::chrono::microseconds{time.tv_usec};
}

RunCost time_program(std::vector<std::string> words, const std::filesystem::path& output) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  const auto start = std::chrono::steady_clock::now();
  pid_t child = 0;
  const int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  int status = 0;
  rusage usage{};
  if (error != 0 || wait4(child, &status, 0, &usage) != child) {
    throw std::runtime_error("cannot run " + words[0]);
  }
  if (!WIFEXITED(status) || WEXITSTATUS(status) != fault_exit_code) {
    std::cerr << std::ifstream(output).rdbuf();
    throw std::runtime_error("the program did not report the fault");
  }
  return {std::chrono::steady_clock::now() - start, seconds_in(usage.ru_utime) + seconds_in(usage.ru_stime),
          static_cast<double>(usage.ru_maxrss) / 1024};
}

RunCost simulate_once(int nodes) {
  const ScratchFolder folder;
  const auto scenario = folder.write(
      "scenario.json",
      fmt::format(
          R"({{"nodes": {}, "faults": [{{"kind": "loss", "link": "n7:mlx5_3:1", "direction": "tx", "value": 1e-4}}]}})",
          nodes));
  const auto run = folder.path() / "run";
  RunCost cost = time_program({FABRIC_PROBE_PROGRAM, "--per-link", "--simulate", scenario, "--out", run, "--config",
                               folder.write("empty.conf", ""), "--baseline", "none"},
                              folder.path() / "output");
  for (const auto& file : std::filesystem::directory_iterator(run)) {
    cost.written_mib += static_cast<double>(file.file_size()) / (1 << 20);
  }
  // A child's peak memory starts from its parent's, so the links are not kept.
  const auto result = nlohmann::json::parse(std::ifstream(run / "result.json"), [](int depth, auto, const auto& value) {
    return depth <= 1 && value != "links";
  });
  cost.simulated = Seconds{result.at("elapsed_s").get<double>()};
  return cost;
}

RunCost median_run(int nodes) {
  std::array costs{simulate_once(nodes), simulate_once(nodes), simulate_once(nodes)};
  std::ranges::sort(costs, {}, &RunCost::wall);
  const RunCost& cost = costs[1];
  fmt::print("{:>6}{:>9.2f}{:>8.2f}{:>10.0f}{:>13.0f}{:>22.1f}\n", nodes, cost.wall.count(), cost.cpu.count(),
             cost.peak_mib, cost.written_mib, cost.simulated.count());
  return cost;
}

bool print_limit(std::string_view what, double value, double limit) {
  fmt::print("{}: {} is {:.1f}; the target is at most {:g}\n", value <= limit ? "met" : "MISSED", what, value, limit);
  return value <= limit;
}

bool compare_sizes() {
  fmt::print("SIMULATED nodes with 8 rails and one lossy link; the median of 3 runs\n");
  fmt::print(" nodes   wall s   CPU s  peak MiB  written MiB  simulated probing, s\n");
  const RunCost small = median_run(1638);
  const RunCost large = median_run(16384);
  const std::array met{print_limit("wall time at 16,384 nodes, in s,", large.wall.count(), 20),
                       print_limit("peak memory, in MiB,", large.peak_mib, 2048),
                       print_limit("wall time over that of a tenth of the nodes", large.wall / small.wall, 13),
                       print_limit("the change in simulated probing time, in %,",
                                   100 * std::abs(large.simulated / small.simulated - 1), 10)};
  return std::ranges::count(met, false) == 0;
}

}  // namespace
}  // namespace fabric_probe::bench

int main(int argc, char** /*argv*/) {
  if (argc > 1) {
    std::cerr
        << "Usage: bench_scale_run\nTimes the program on 1,638 and 16,384 simulated nodes. It takes no options.\n";
    return 64;
  }
  try {
    return fabric_probe::bench::compare_sizes() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << "bench_scale_run: " << error.what() << '\n';
    return 1;
  }
}
