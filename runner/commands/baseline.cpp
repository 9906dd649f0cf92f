#include <fmt/core.h>

#include <algorithm>
#include <iostream>
#include <limits>
#include <set>

#include "diagnosis/baselines.hpp"
#include "diagnosis/diagnose.hpp"
#include "record/journal.hpp"
#include "record/stored_files.hpp"
#include "runner/commands/command.hpp"
#include "runner/run/clock.hpp"
#include "runner/run/run_folder.hpp"
#include "runner/run/saved_runs.hpp"
#include "support/output_file.hpp"

namespace fabric_probe {
namespace {

CommandSyntax baseline_syntax() {
  return {.name = "fabric-probe baseline",
          .usage = "fabric-probe baseline [RUN...] [--out FILE] [--force]",
          .summary =
              "Approves runs as known-good, so that later runs are compared with them. RUN is a run's folder or\n"
              "its record.jsonl; the default is the latest. Several runs give their medians.",
          .flags = {{"out", "FILE", "write here in place of the default baseline, which every probe uses"},
                    {"force", "", "approve runs that are not healthy"},
                    setting_flags({"config"}).front()},
          .most_operands = std::numeric_limits<std::size_t>::max(),
          .examples =
              "  fabric-probe baseline\n"
              "  fabric-probe baseline runs/monday runs/tuesday --out accepted.json"};
}

std::filesystem::path resolved_path(const std::filesystem::path& path) {
  std::error_code unreachable;
  const auto resolved = weakly_canonical(absolute(path, unreachable), unreachable);
  return unreachable ? path : resolved;
}

std::vector<JudgedRun> judge_runs(const std::vector<std::string>& names) {
  std::vector<std::filesystem::path> journals;
  std::ranges::transform(names, std::back_inserter(journals), journal_of);
  if (names.empty()) {
    journals.push_back(journal_of(std::nullopt));
  }
  std::set<std::filesystem::path> seen;
  std::vector<JudgedRun> runs;
  for (const auto& journal : journals) {
    if (seen.insert(resolved_path(journal)).second) {
      const bool in_run_folder = journal.filename() == journal_name && journal.has_parent_path();
      JudgedRun& run =
          runs.emplace_back(JudgedRun{in_run_folder ? journal.parent_path() : journal, read_journal(journal)});
      run.result = diagnose(run.record);
    }
  }
  return runs;
}

void save_baseline(const Baseline& baseline, const std::filesystem::path& file) {
  if (file.filename() == journal_name || file.filename() == result_name) {
    throw InputError("--out", fmt::format("{} is the name of a run's own file", file.filename().string()));
  }
  try {
    if (file.has_parent_path()) {
      create_directories(file.parent_path());
    }
    write_atomically(file, [&](std::ostream& out) { write_baseline(out, baseline); });
  } catch (const std::system_error& error) {
    throw InputError(file.string(), "cannot be written: " + error.code().message());
  }
}

}  // namespace

ExitCode baseline_command(Arguments arguments) {
  const CommandSyntax syntax = baseline_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  const auto default_file = default_baseline_file(configure(line));
  if (!default_file && !line.has("out")) {
    throw InputError("--out", "is needed, since there is no home folder for the default baseline");
  }
  const std::filesystem::path file = line.has("out") ? std::filesystem::path(*line.value("out")) : *default_file;
  const std::vector<JudgedRun> runs = judge_runs(line.operands());
  const Baseline baseline = approve_runs(runs, line.has("force"), utc_now());
  if (baseline.source != Source::measured && default_file && resolved_path(file) == resolved_path(*default_file)) {
    throw InputError(
        runs.front().name,
        fmt::format("is {}, and the default baseline is for measured hardware; name another file with --out",
                    name_of(baseline.source)));
  }
  save_baseline(baseline, file);
  std::cout << fmt::format("Approved {} from {} as {}{}\n", count_of(baseline.links.size(), "link"),
                           count_of(runs.size(), "run"), printable(file.string()),
                           baseline.source == Source::simulated ? "  [simulated]" : "");
  return ExitCode::healthy;
}

}  // namespace fabric_probe
