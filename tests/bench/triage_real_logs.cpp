#include "tests/bench/triage_real_logs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "runner/log_files.hpp"
#include "support/input.hpp"
#include "support/text.hpp"
#include "tests/common/files.hpp"
#include "triage/triage.hpp"

namespace fabric_probe::bench {
namespace {

/// The first columns of triage_real_logs.csv, which docs/performance.md describes.
struct RealLogAnswer {
  std::string_view file;
  std::string_view codes;
  std::string_view hosts;
  std::string_view link_test;
};

bool is_answered(const RealLogAnswer& answer, const Finding& finding) {
  const bool link_test = finding.next_step.find("--per-link") != std::string::npos;
  const std::vector<std::string_view> hosts =
      answer.hosts.empty() ? std::vector<std::string_view>() : split(answer.hosts, ' ');
  return std::ranges::count(split(answer.codes, ' '), name_of(finding.code)) > 0 &&
         (answer.hosts == "*" || std::ranges::is_permutation(hosts, finding.hosts)) &&
         (answer.link_test == "any" || link_test == (answer.link_test == "yes"));
}

struct RealLogTally {
  int failures = 0;
  int right = 0;
  int called_healthy = 0;
  int healthy = 0;
  int flagged = 0;
  int unrecognised = 0;

  void add(const RealLogAnswer& answer, const RunResult& result) {
    const bool any_finding = !result.findings.empty();
    const bool is_healthy = answer.codes == "none";
    const bool is_right = is_healthy ? !any_finding : any_finding && is_answered(answer, result.findings.front());
    if (is_healthy) {
      ++healthy;
      flagged += is_right ? 0 : 1;
      unrecognised += is_right && result.verdict != Verdict::healthy ? 1 : 0;
    } else {
      ++failures;
      right += is_right ? 1 : 0;
      called_healthy += result.verdict == Verdict::healthy ? 1 : 0;
    }
    if (!is_right) {
      fmt::print("wrong: {} is {}; {}\n", answer.file, name_of(result.verdict),
                 any_finding ? result.findings.front().summary : "no finding");
    }
  }
};

}  // namespace

bool score_real_logs(const std::filesystem::path& folder) {
  const std::filesystem::path answers = source_path("tests/bench/triage_real_logs.csv");
  RealLogTally tally;
  std::ifstream rows(answers);
  std::string row;
  if (!std::getline(rows, row)) {  // the header
    throw InputError(answers.string(), "cannot be read");
  }
  while (std::getline(rows, row)) {
    const std::vector<std::string_view> cells = split(row, ',');
    if (cells.size() < 4) {
      throw InputError(answers.string(), "a row has fewer than 4 columns: " + row);
    }
    const std::vector<std::string> names{folder / cells[0]};
    logs::LogReader reader;
    read_log_files(names, reader);
    tally.add({cells[0], cells[1], cells[2], cells[3]}, logs::triage(reader.facts()));
  }
  const bool met = tally.called_healthy == 0 && tally.flagged == 0;
  fmt::print("real failures: {} of {} right, {} called healthy\n", tally.right, tally.failures, tally.called_healthy);
  fmt::print("real healthy logs: {} of {} flagged, {} not recognised\n", tally.flagged, tally.healthy,
             tally.unrecognised);
  fmt::print("{}: no real failure called healthy, and no real healthy log flagged\n\n", met ? "met" : "MISSED");
  return met;
}

}  // namespace fabric_probe::bench
