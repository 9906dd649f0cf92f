#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <set>

#include "diagnosis/decisions.hpp"
#include "diagnosis/history/fleet_parts.hpp"
#include "reports/history.hpp"
#include "runner/commands/command.hpp"
#include "runner/console.hpp"
#include "runner/metrics_file.hpp"
#include "runner/options/configuration.hpp"
#include "runner/print_result.hpp"
#include "runner/run/clock.hpp"
#include "runner/run/old_journals.hpp"
#include "runner/run/run_folder.hpp"
#include "runner/run/run_series.hpp"
#include "runner/run/site_folder.hpp"
#include "runner/run/stored_runs.hpp"
#include "support/hostlist.hpp"

namespace fabric_probe {
namespace {

using RunFolders = std::vector<std::filesystem::path>;

CommandSyntax history_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe history",
      .usage = "fabric-probe history [DIR] [options]",
      .summary =
          "The fleet's state over the runs in DIR: the faults that no later test has cleared, when each part was\n"
          "last tested, and trends. The default is the site's folder, else the one where runs go without --out.",
      .flags = {{"next", "N", "print only a Slurm hostlist: the N nodes that have gone longest without a test"},
                {"among", "HOSTLIST", "choose those from these nodes, which may include some that no run has had"},
                {"with-site", "", "read the site's folder as well as DIR, if the config file names one"},
                {"forget", "NAME", "strike a retired host, link or part and its faults from the runs so far", true},
                {"compress-after", "DAYS", "only compress, with zstd, the journals of your runs that are this old"},
                {"profile", "NAME", "read only the runs of this profile"}},
      .most_operands = 1,
      .examples =
          "  fabric-probe history\n"
          "  fabric-probe history --slurm drain\n"
          "  fabric-probe history --next 64 --among 'n[0-511]'\n"
          "  fabric-probe history runs --format html > history.html"};
  syntax.add_flags({output_flags(), setting_flags({"config", "site-runs", "metrics"})});
  return syntax;
}

RunFolders history_folders(const CommandLine& line, const Configuration& configuration) {
  RunFolders folders(line.operands().begin(), line.operands().end());
  if (configuration.site_runs && (folders.empty() || line.has("with-site") || line.has("site-runs"))) {
    folders.push_back(*configuration.site_runs);
  }
  if (const auto own = default_runs_folder(); own && folders.empty()) {
    folders.push_back(*own);
  }
  if (folders.empty()) {
    throw InputError("DIR", "is needed, since there is no home folder for the default runs");
  }
  return folders;
}

std::optional<History> history_if_any(const CommandLine& line, const Configuration& configuration) {
  return read_history(history_folders(line, configuration),
                      line.has("profile") ? std::optional(configuration.probe.profile) : std::nullopt,
                      configuration.thresholds);
}

void refuse_single_run(const std::filesystem::path& folder) {
  if (std::error_code unreachable; exists(journal_in(folder), unreachable)) {
    throw InputError(folder.string(), "is one run; name the folder that holds the runs");
  }
}

History needed_history(const CommandLine& line, const Configuration& configuration) {
  if (auto history = history_if_any(line, configuration)) {
    return std::move(*history);
  }
  const std::filesystem::path folder = history_folders(line, configuration).front();
  refuse_single_run(folder);
  throw InputError(folder.string(),
                   fmt::format("holds no {} run that can be read: each is a folder with a {}",
                               line.has("profile") ? name_of(configuration.probe.profile) : "finished", journal_name));
}

void refuse_other_answers(const CommandLine& line, std::string_view flag) {
  for (const std::string_view other :
       {"format", "slurm", "kubernetes", "metrics", "next", "forget", "compress-after"}) {
    if (other != flag && line.has(other)) {
      throw InputError(fmt::format("--{}", flag), fmt::format("cannot be combined with --{}", other));
    }
  }
}

ExitCode print_next_nodes(const CommandLine& line, const Configuration& configuration) {
  refuse_other_answers(line, "next");
  const std::size_t count = GivenValue{"--next", *line.value("next")}.whole_number(1, HostlistExpander::most_names);
  const auto among =
      line.has("among") ? std::optional(GivenValue{"--among", *line.value("among")}.hostlist()) : std::nullopt;
  // The first night has no runs to go by.
  const History history =
      among ? history_if_any(line, configuration).value_or(History{}) : needed_history(line, configuration);
  const std::vector<std::string> hosts = nodes_to_test_next(history, count, among);
  std::ranges::for_each(write_hostlist(std::cout, hosts, history.result), print_warning);
  return ExitCode::healthy;
}

std::set<std::string> names_in_history(const History& history) {
  std::set<std::string> names;
  for (const auto* parts : {&history.nodes, &history.switch_links}) {
    std::ranges::transform(*parts, std::inserter(names, names.end()), &PartAge::name);
  }
  std::ranges::transform(history.result.links, std::inserter(names, names.end()), &LinkResult::id);
  for (const FleetFault& fault : history.open_faults) {
    const Finding& finding = fault.finding;
    names.insert(finding.links.begin(), finding.links.end());
    names.insert(finding.hosts.begin(), finding.hosts.end());
    if (finding.links.empty() && finding.hosts.empty()) {
      names.insert(finding.part.value_or(std::string(name_of(finding.scope))));
    }
  }
  return names;
}

ExitCode forget_parts(const CommandLine& line, const Configuration& configuration) {
  refuse_other_answers(line, "forget");
  const std::filesystem::path folder = history_folders(line, configuration).back();
  const History before = needed_history(line, configuration);
  const std::set<std::string> known = names_in_history(before);
  std::vector<std::string> names;
  for (const std::string& given : line.values("forget")) {
    for (std::string& name : known.contains(given) ? std::vector{given} : GivenValue{"--forget", given}.hostlist()) {
      if (!known.contains(name)) {
        throw GivenValue{"--forget", name}.is_not("a host, a link, a switch link, or the part of an open fault");
      }
      names.push_back(std::move(name));
    }
  }
  if (struct stat status{}; geteuid() != 0 && stat(folder.c_str(), &status) == 0 && status.st_uid != geteuid()) {
    throw InputError("--forget", fmt::format("is for root and the owner of {}", folder.string()));
  }
  try {
    add_forgetting(folder, names, std::max(utc_now(), before.runs.back().started + std::chrono::milliseconds(1)));
  } catch (const std::system_error& error) {
    throw InputError(folder.string(), "cannot be written: " + error.code().message());
  }
  std::cout << printable(fmt::format("Forgot {}; a later run that has one of them starts it afresh", list_some(names)))
            << '\n';
  return ExitCode::healthy;
}

ExitCode compress_runs(const CommandLine& line, const Configuration& configuration) {
  refuse_other_answers(line, "compress-after");
  if (line.has("profile")) {
    throw InputError("--compress-after", "cannot be combined with --profile");
  }
  RunFolders runs;
  for (const std::filesystem::path& folder : history_folders(line, configuration)) {
    const RunFolders inside = run_folders_in(folder);
    if (inside.empty()) {
      refuse_single_run(folder);
    }
    runs.insert(runs.end(), inside.begin(), inside.end());
  }
  CompressionTally tally;
  if (configuration.compress_after) {
    summarise_old_runs(runs, *configuration.compress_after);
    tally = compress_old_journals(runs, *configuration.compress_after);
  }
  std::ranges::for_each(tally.failures, print_warning);
  const auto in_mib = [](std::uint64_t bytes) { return static_cast<double>(bytes) / mebibyte; };
  std::cout << fmt::format("Compressed {} from {:.1f} MiB to {:.1f} MiB\n", count_of(tally.journals, "journal"),
                           in_mib(tally.bytes_before), in_mib(tally.bytes_after));
  return tally.failures.empty() ? ExitCode::healthy : ExitCode::incomplete;
}

ExitCode print_history(const History& history, const OutputStyle& style) {
  if (style.answers_a_scheduler()) {
    return print_scheduler_answer(history.result, decide_scheduling(history, style.drain_share), style);
  }
  switch (style.format) {
    case Format::table:
      write_history_table(std::cout, history, {.all_links = style.all_links, .colour = stdout_takes_colour()});
      break;
    case Format::json:
      write_history_json(std::cout, history);
      break;
    case Format::csv:
      write_history_csv(std::cout, history);
      break;
    case Format::html:
      write_history_page(std::cout, history);
      break;
    case Format::prometheus:
      write_history_metrics(std::cout, history);
      break;
    default:
      return print_result(history.result, style);
  }
  return static_cast<ExitCode>(history.result.verdict);
}

}  // namespace

ExitCode history_command(Arguments arguments) {
  const CommandSyntax syntax = history_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  OutputStyle style = chosen_style(line);
  const Configuration configuration = configure(line);
  style.drain_share = configuration.thresholds.drain_share;
  if (line.has("next")) {
    return print_next_nodes(line, configuration);
  }
  if (line.has("among")) {
    throw InputError("--among", "needs --next, the number of nodes to choose");
  }
  if (line.has("forget")) {
    return forget_parts(line, configuration);
  }
  if (line.has("compress-after")) {
    return compress_runs(line, configuration);
  }
  const History history = needed_history(line, configuration);
  // Only on request: the config file's may be the probe's own file.
  if (configuration.metrics && line.has("metrics")) {
    export_metrics(*configuration.metrics, history);
  }
  return print_history(history, style);
}

}  // namespace fabric_probe
