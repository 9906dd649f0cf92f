#include <fmt/format.h>

#include <algorithm>
#include <iostream>
#include <limits>
#include <set>

#include "diagnosis/baselines.hpp"
#include "diagnosis/diagnose.hpp"
#include "record/journal.hpp"
#include "record/stored_files.hpp"
#include "runner/commands/command.hpp"
#include "runner/console.hpp"
#include "runner/run/clock.hpp"
#include "runner/run/run_folder.hpp"
#include "runner/run/saved_runs.hpp"
#include "support/output_file.hpp"

namespace fabric_probe {
namespace {

CommandSyntax baseline_syntax() {
  return {.name = "fabric-probe baseline",
          .usage = "fabric-probe baseline [RUN...] [--out FILE] [--healthy-links | --force] [--add]",
          .summary =
              "Approves runs as known-good, so that later runs are compared with them. RUN is a run's folder or\n"
              "its record.jsonl; the default is the latest. Several runs give their medians.",
          .flags = {{"out", "FILE", "write here in place of the default baseline, which every probe uses"},
                    {"healthy-links", "", "approve only the links that are ok, whatever the verdict"},
                    {"add", "", "keep the other links of the file"},
                    {"force", "", "approve runs that are not healthy"},
                    setting_flags({"config"}).front()},
          .most_operands = std::numeric_limits<std::size_t>::max(),
          .examples =
              "  fabric-probe baseline\n"
              "  fabric-probe baseline --healthy-links --add\n"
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
      const bool in_run_folder = has_journal_name(journal) && journal.has_parent_path();
      JudgedRun& run =
          runs.emplace_back(JudgedRun{in_run_folder ? journal.parent_path() : journal, read_journal(journal)});
      run.result = diagnose(run.record);
    }
  }
  return runs;
}

void save_baseline(const Baseline& baseline, const std::filesystem::path& file) {
  if (has_journal_name(file) || file.filename() == result_name) {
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

Approving chosen_approving(const CommandLine& line) {
  if (line.has("force") && line.has("healthy-links")) {
    throw InputError("--healthy-links", "cannot be combined with --force, which approves every link");
  }
  return line.has("force")           ? Approving::everything
         : line.has("healthy-links") ? Approving::healthy_links
                                     : Approving::healthy_runs;
}

void warn_of_links(const std::vector<std::string>& links, std::string_view fate) {
  constexpr std::size_t most_links_listed = 64;
  if (!links.empty()) {
    print_warning(fmt::format("{} {}: {}", count_of(links.size(), "link"), fate, list_some(links, most_links_listed)));
  }
}

/// Nothing where there is no such file. One that is damaged can be replaced, and cannot be added to.
std::optional<Baseline> baseline_in_place(const std::filesystem::path& file, bool must_be_sound) {
  if (std::error_code unreachable; !is_regular_file(file, unreachable)) {
    return std::nullopt;
  }
  try {
    return read_baseline(file);
  } catch (const InputError&) {
    if (must_be_sound) {
      throw;
    }
    return std::nullopt;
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
  const Approving which = chosen_approving(line);
  const std::vector<JudgedRun> runs = judge_runs(line.operands());
  Approval approval = approve_links(runs, which, utc_now());
  Baseline& baseline = approval.baseline;
  if (baseline.source != Source::measured && default_file && resolved_path(file) == resolved_path(*default_file)) {
    throw InputError(
        runs.front().name,
        fmt::format("is {}, and the default baseline is for measured hardware; name another file with --out",
                    name_of(baseline.source)));
  }
  const std::size_t approved = baseline.links.size();
  const std::optional<Baseline> earlier = baseline_in_place(file, line.has("add"));
  if (earlier && line.has("add")) {
    keep_other_links(baseline, *earlier, file.string());
  }
  save_baseline(baseline, file);
  warn_of_links(approval.left_out, "left out as not ok");
  warn_of_links(approval.untested, "approved as present, but untested");
  warn_of_links(approval.blamed, "approved despite a finding");
  if (earlier && !line.has("add") && earlier->links.size() > approved) {
    print_warning(fmt::format("{} had {}, and now has {}; --add would have kept the others", file.string(),
                              count_of(earlier->links.size(), "link"), approved));
  }
  std::cout << fmt::format("Approved {} from {} as {}{}{}\n", count_of(approved, "link"), count_of(runs.size(), "run"),
                           printable(file.string()),
                           line.has("add") ? fmt::format(", which now has {}", baseline.links.size()) : "",
                           baseline.source == Source::simulated ? "  [simulated]" : "");
  return ExitCode::healthy;
}

}  // namespace fabric_probe
