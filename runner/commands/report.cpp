#include <algorithm>
#include <iostream>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/pair_tests.hpp"
#include "record/journal.hpp"
#include "record/pairs_csv.hpp"
#include "runner/commands/command.hpp"
#include "runner/options/chosen_map.hpp"
#include "runner/options/chosen_sweeps.hpp"
#include "runner/print_result.hpp"
#include "runner/run/run_folder.hpp"
#include "runner/run/saved_runs.hpp"
#include "topology/maps/switch_ports.hpp"

namespace fabric_probe {
namespace {

CommandSyntax report_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe report",
      .usage = "fabric-probe report [RUN] [options]\n       fabric-probe report --pairs PATH [options]",
      .summary =
          "Judges a saved run again, offline. RUN is a run's folder or its record.jsonl; the default is the\n"
          "latest. The result is the run's own unless an option changes the thresholds, baseline or map.",
      .flags = {{"pairs", "PATH", "judge pairwise results: a table (src,dst,gbps), or nccl-tests or perftest logs"},
                {"switches", "FILE", "further evidence: a saved reading of the switches, as 'switches' takes"},
                {"before", "FILE", "an earlier reading than that of --switches"}},
      .most_operands = 1,
      .examples =
          "  fabric-probe report --all\n"
          "  fabric-probe report runs/monday --format json\n"
          "  fabric-probe report runs/monday --baseline accepted.json\n"
          "  fabric-probe report --pairs ib_write_bw.csv --expect-gbps 400\n"
          "  fabric-probe report --pairs nccl-tests-logs/"};
  syntax.add_flags({output_flags(), setting_flags({"config", "baseline", "expect-gbps", "expect-ports",
                                                   "expect-oversubscription", "fabric-map", "node-name-map"})});
  return syntax;
}

std::filesystem::path journal_to_judge(const CommandLine& line) {
  return journal_of(line.operands().empty() ? std::nullopt : std::optional(line.operands().front()));
}

void add_saved_sweeps(const CommandLine& line, RunRecord& record) {
  if (const auto file = line.value("switches")) {
    SavedSweeps saved = read_chosen_sweeps(*file, line.value("before"));
    if (saved.earlier) {
      record.switch_sweeps.push_back(std::make_shared<const SwitchSweep>(std::move(*saved.earlier)));
    }
    record.switch_sweeps.push_back(std::make_shared<const SwitchSweep>(std::move(saved.latest)));
  }
}

RunRecord saved_run_to_judge(const CommandLine& line) {
  // Not the default config file: it may have changed since, or be another machine's.
  const ConfigFile file = line.has("config") ? find_config_file(line) : ConfigFile{};
  const Configuration configuration = configure(line, file);  // refuses a bad flag before a long read
  const auto map = read_chosen_map(configuration);
  RunRecord record = read_journal(journal_to_judge(line));
  record.header.thresholds = configure(line, file, record.header.thresholds).thresholds;
  if (configuration.baseline) {
    record.header.baseline = read_named_baseline(*configuration.baseline);
  }
  if (map) {
    apply_map(*map, record);
  }
  add_saved_sweeps(line, record);
  return record;
}

ExitCode report_pairs(const CommandLine& line, const OutputStyle& style) {
  if (!line.operands().empty()) {
    throw InputError("--pairs", "cannot be combined with a RUN");
  }
  const Configuration configuration = configure(line);
  PairResults pairs = read_pair_results(*line.value("pairs"));
  const auto map = read_chosen_map(configuration);
  const auto baseline =
      line.has("baseline") ? std::optional(read_named_baseline(*configuration.baseline)) : std::nullopt;
  const auto link_count = [](const PairTest& test) { return test.record.links.size(); };
  // The map's warnings are given once, for the test that has the most endpoints.
  const bool map_fits =
      map && check_map_fits(std::ranges::max_element(pairs.tests, {}, link_count)->record, map->map, map->name);
  for (PairTest& test : pairs.tests) {
    RunRecord& record = test.record;
    record.header.thresholds = configuration.thresholds;
    record.header.baseline = baseline;
    if (!line.has("expect-ports")) {
      record.header.thresholds.expected_ports.reset();  // the config file's is about nodes, and these are endpoints
    }
    if (map_fits) {
      name_switch_ports(record.nodes, map->map, record.links);
    }
  }
  const PairsVerdict verdict = diagnose_pairs(pairs);
  return print_result(verdict.result, style, &pairs.tests[verdict.shown_test].record);
}

}  // namespace

ExitCode report_command(Arguments arguments) {
  const CommandSyntax syntax = report_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  const OutputStyle style = chosen_style(line);
  if (line.has("before") && !line.has("switches")) {
    throw InputError("--before", "needs --switches, the later reading");
  }
  if (line.has("pairs") && line.has("switches")) {
    throw InputError("--switches", "is evidence for a RUN, and cannot be combined with --pairs");
  }
  if (line.has("pairs")) {
    return report_pairs(line, style);
  }
  const RunRecord record = saved_run_to_judge(line);
  const std::filesystem::path journal = std::filesystem::absolute(journal_to_judge(line));
  return print_result(diagnose(record), style, &record, has_journal_name(journal) ? journal.parent_path() : journal);
}

}  // namespace fabric_probe
