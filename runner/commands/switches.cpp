#include "diagnosis/switches/switches.hpp"

#include <fmt/format.h>

#include <iostream>
#include <thread>

#include "probes/switches/switch_collector.hpp"
#include "runner/commands/command.hpp"
#include "runner/console.hpp"
#include "runner/metrics_file.hpp"
#include "runner/options/chosen_map.hpp"
#include "runner/options/chosen_sweeps.hpp"
#include "runner/print_result.hpp"
#include "runner/run/clock.hpp"

namespace fabric_probe {
namespace {

constexpr Seconds usual_sweep_interval{10};
constexpr Seconds usual_sweep_limit{60};
constexpr double longest_sweep_wait_s = 24 * 3600;

CommandSyntax switches_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe switches",
      .usage = "fabric-probe switches [options]\n       fabric-probe switches FILE [--before FILE] [options]",
      .summary =
          "Reads every InfiniBand switch port twice and judges the change: errors that grow, and links that\n"
          "trained low, flap, are down or differ from the map. It sends no RDMA and clears no counter, so it is\n"
          "safe under running jobs. FILE is saved output instead: ibqueryerrors, iblinkinfo, ibdiagnet2.db_csv,\n"
          "or a CSV table of counters or bit error rates with a row for each port.",
      .flags = {{"interval", "SECONDS",
                 fmt::format("wait between the two readings (default {:g})", usual_sweep_interval.count())},
                {"deadline", "SECONDS",
                 fmt::format("limit for each reading (default {:g})", usual_sweep_limit.count())},
                {"hca", "LIST", "ask only through these ports, in the syntax of NCCL_IB_HCA (default: all)"},
                {"before", "FILE", "an earlier reading, without which FILE's counts may be old"}},
      .most_operands = 1,
      .examples =
          "  sudo fabric-probe switches --interval 60 --fabric-map fabric.txt\n"
          "  fabric-probe switches errors-now.txt --before errors-at-noon.txt --fabric-map fabric.txt\n"
          "  fabric-probe switches /var/tmp/ibdiagnet2/ibdiagnet2.db_csv --format json"};
  syntax.add_flags({output_flags(), setting_flags({"config", "fabric-map", "node-name-map", "metrics"})});
  return syntax;
}

void check_switches_usage(const CommandLine& line) {
  if (line.operands().empty() && line.has("before")) {
    throw InputError("--before", "needs a FILE with the later reading");
  }
  for (const std::string flag : {"interval", "deadline", "hca"}) {
    if (!line.operands().empty() && line.has(flag)) {
      throw InputError("--" + flag, "is for reading the switches themselves, and cannot be combined with a FILE");
    }
  }
}

Seconds chosen_seconds(const CommandLine& line, const std::string& flag, double lowest, Seconds usual) {
  const auto given = line.value(flag);
  return given ? Seconds(GivenValue{"--" + flag, *given}.number(lowest, longest_sweep_wait_s)) : usual;
}

SavedSweeps sweep_twice(const CommandLine& line) {
  const Seconds interval = chosen_seconds(line, "interval", 0, usual_sweep_interval);
  const Seconds limit = chosen_seconds(line, "deadline", 1, usual_sweep_limit);
  const SweepScope scope{.hca_filter = line.value("hca").value_or("")};
  const auto collector = make_infiniband_collector();
  show_status("reading the switches");
  SwitchSweep first = collector->sweep(scope, limit);
  end_status();
  if (first.nodes.empty()) {
    return {std::move(first)};
  }
  std::cerr << fmt::format("The first reading took {} and {:.1f} s; the second follows in {:g} s.\n",
                           count_of(first.queries, "datagram"), first.took.count(), interval.count());
  std::this_thread::sleep_for(interval);
  return {collector->sweep(scope, limit), std::move(first)};
}

}  // namespace

ExitCode switches_command(Arguments arguments) {
  const CommandSyntax syntax = switches_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  check_switches_usage(line);
  const OutputStyle style = chosen_style(line);
  const Configuration configuration = configure(line);
  const auto map = read_chosen_map(configuration);
  const bool is_live = line.operands().empty();
  const UtcTime started = utc_now();
  const Stopwatch stopwatch;
  const SavedSweeps sweeps =
      is_live ? sweep_twice(line) : read_chosen_sweeps(line.operands().front(), line.value("before"));
  RunResult result = judge_switches(sweeps.earlier ? &*sweeps.earlier : nullptr, sweeps.latest,
                                    map ? map->map : FabricMap(), configuration.thresholds);
  if (is_live) {
    result.started = started;
    result.elapsed = stopwatch.elapsed();
  }
  const ExitCode code = print_result(result, style);
  // The config file's metrics are of the fabric as it is now, which a saved file must not replace.
  if (configuration.metrics && (is_live || line.has("metrics"))) {
    export_metrics(*configuration.metrics, result);
  }
  return code;
}

}  // namespace fabric_probe
