// Accuracy of triage on real logs, where a folder of them is given; a check for regressions on generated ones; then its
// speed and memory on large ones. Exits 1 where a target is missed.

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <boost/program_options.hpp>
#include <ctime>
#include <fstream>
#include <functional>
#include <iostream>

#include "runner/log_files.hpp"
#include "tests/bench/triage_real_logs.hpp"
#include "tests/bench/triage_runs.hpp"
#include "tests/common/files.hpp"
#include "triage/triage.hpp"

namespace fabric_probe::bench {
namespace {

constexpr std::uint64_t first_published_log_seed = std::uint64_t{1} << 40;  // development seeds lie below it
constexpr double least_f1 = 0.99;
constexpr double least_megabytes_per_s = 200;
constexpr double most_mebibytes = 200;

struct TriageCampaign {
  std::string seeds = "publication";
  std::string real_logs;
  std::size_t runs = 50 * logged_situation_count();
  std::size_t megabytes = 1000;
};

struct ClassCounts {
  double right = 0;
  double wrongly_claimed = 0;
  double missed = 0;

  double f1() const { return 2 * right / (2 * right + wrongly_claimed + missed); }
};

RunResult triage_generated(const LabelledLogs& run) {
  logs::LogReader reader;
  for (const auto& [name, text] : run.files) {
    reader.begin_file(name);
    reader.feed(text);
    reader.end_file();
  }
  return logs::triage(reader.facts());
}

/// A run counts as right only with exactly one finding, of the right code, naming exactly the right hosts.
bool score_triage(const TriageCampaign& campaign) {
  std::map<std::string_view, std::string_view> group_of_code;
  for (std::size_t seed = 0; seed < logged_situation_count(); ++seed) {
    const LabelledLogs run = generate_logs(seed);
    group_of_code[run.code] = run.group;
  }
  std::map<std::string_view, ClassCounts> classes;
  for (std::size_t index = 0; index < campaign.runs; ++index) {
    const std::uint64_t seed = (campaign.seeds == "dev" ? 0 : first_published_log_seed) + index;
    const LabelledLogs run = generate_logs(seed);
    const RunResult result = triage_generated(run);
    const Finding* const first = result.findings.empty() ? nullptr : &result.findings.front();
    const std::string_view code = first != nullptr ? name_of(first->code) : "";
    const bool right =
        code == run.code && (first == nullptr ? result.verdict == Verdict::healthy
                                              : result.findings.size() == 1 &&
                                                    std::set(first->hosts.begin(), first->hosts.end()) == run.hosts);
    ++(right ? classes[run.group].right : classes[run.group].missed);
    if (!right) {
      ++classes[group_of_code.contains(code) ? group_of_code[code] : run.group].wrongly_claimed;
      fmt::print("wrong: seed {} ({}) gave {} findings; {}\n", seed, run.situation, result.findings.size(),
                 first != nullptr ? first->summary : "");
    }
  }
  fmt::print("{} synthetic runs, {} seeds\n{:<15}{:>6}{:>8}\n", campaign.runs, campaign.seeds, "class", "runs", "F1");
  for (const auto& [group, counts] : classes) {
    fmt::print("{:<15}{:>6}{:>8.3f}\n", group, counts.right + counts.missed, counts.f1());
  }
  fmt::print("healthy runs flagged: {}\n", classes["healthy"].missed);
  return classes["healthy"].missed == 0 &&
         std::ranges::all_of(classes, [](const auto& entry) { return entry.second.f1() >= least_f1; });
}

/// Through the same code as the command, from a file in the page cache.
bool time_triage(std::string_view what, std::size_t megabytes,
                 const std::function<std::string(std::uint64_t)>& next_piece) {
  const ScratchFolder folder;
  const std::vector<std::string> names{folder.path() / "large.log"};
  std::size_t bytes = 0;
  std::ofstream file(names.front());
  for (std::uint64_t index = 0; bytes < megabytes * 1'000'000; ++index) {
    const std::string piece = next_piece(index);
    file << piece;
    bytes += piece.size();
  }
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.close();

  const std::clock_t start = std::clock();
  logs::LogReader reader;
  read_log_files(names, reader);
  const std::size_t findings = logs::triage(reader.facts()).findings.size();
  const double rate = static_cast<double>(bytes) / 1e6 * CLOCKS_PER_SEC / static_cast<double>(std::clock() - start);
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  const double peak = static_cast<double>(usage.ru_maxrss) / 1024;
  fmt::print("{}: {} MB at {:.0f} MB per CPU second, {} findings, peak memory so far {:.0f} MiB\n", what,
             bytes / 1'000'000, rate, findings, peak);
  return rate >= least_megabytes_per_s && peak < most_mebibytes;
}

bool time_large_logs(std::size_t megabytes) {
  std::string jobs;
  for (std::size_t seed = 0; seed < logged_situation_count(); ++seed) {
    for (const auto& [name, text] : generate_logs(seed).files) {
      jobs += name.ends_with(".csv") ? "" : text;
    }
  }
  const bool usual = time_triage("the generated jobs, repeated", megabytes, [&](std::uint64_t) { return jobs; });
  const bool flood = time_triage("errors alone, no two alike", megabytes, [](std::uint64_t index) {
    return fmt::format(
        "n{}:57:59 [0] transport/net_ib.cc:1984 NCCL WARN NET/IB: Got completion from peer 10.{}.{}.{}<43767> with "
        "status=12 opcode=1 len=0 "
        "vendor err 129 (Send) localGid ::ffff:198.51.100.1 remoteGids::ffff:198.51.100.2 hca mlx5_1\n",
        index % 4096, index >> 16 & 255, index >> 8 & 255, index & 255);
  });
  const bool other = time_triage("a trainer's own output", megabytes, [](std::uint64_t index) {
    return fmt::format(
        "{}: [2026-06-26 06:14:00,123] [INFO] [trainer.py:212] iteration {} | elapsed time per iteration (ms): 812.4 | "
        "learning rate: 1.5E-04 | lm loss: 2.{}E+00 | grad norm: 0.412 | number of skipped iterations: 0\n"
        "{}: Loading shard {} from /data/tokens\n",
        index % 512, index, index % 99'991, index % 512, index);
  });
  return usual && flood && other;
}

}  // namespace
}  // namespace fabric_probe::bench

int main(int count, char** arguments) try {
  namespace options = boost::program_options;
  using namespace fabric_probe::bench;
  TriageCampaign campaign;
  options::options_description known("bench_triage");
  known.add_options()("help", "show this")("seeds", options::value(&campaign.seeds),
                                           "dev, or publication (the default)")("runs", options::value(&campaign.runs),
                                                                                "labelled runs to score")(
      "megabytes", options::value(&campaign.megabytes), "size of the large logs; 0 skips them")(
      "real-logs", options::value(&campaign.real_logs), "a folder of the logs that triage_real_logs.csv lists");
  options::variables_map given;
  options::store(options::parse_command_line(count, arguments, known), given);
  options::notify(given);
  if (given.contains("help") || (campaign.seeds != "dev" && campaign.seeds != "publication")) {
    std::cout << known;
    return given.contains("help") ? 0 : 64;
  }
  if (campaign.real_logs.empty()) {
    fmt::print("skipped: real logs, which need --real-logs FOLDER\n\n");
  }
  const bool sound = campaign.real_logs.empty() || score_real_logs(campaign.real_logs);
  const bool unchanged = score_triage(campaign);
  fmt::print("{}: F1 of {} in each class, and no healthy run flagged\n\n", unchanged ? "met" : "MISSED", least_f1);
  const bool accurate = sound && unchanged;
  if (campaign.megabytes == 0) {
    return accurate ? 0 : 1;
  }
  const bool quick = time_large_logs(campaign.megabytes);
  fmt::print("{}: {} MB/s on one core in under {} MiB\n", quick ? "met" : "MISSED", least_megabytes_per_s,
             most_mebibytes);
  return accurate && quick ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 64;
}
