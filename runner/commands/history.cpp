#include <iostream>

#include "reports/history.hpp"
#include "runner/commands/command.hpp"
#include "runner/console.hpp"
#include "runner/metrics_file.hpp"
#include "runner/options/configuration.hpp"
#include "runner/print_result.hpp"
#include "runner/run/run_folder.hpp"
#include "runner/run/run_series.hpp"

namespace fabric_probe {
namespace {

CommandSyntax history_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe history",
      .usage = "fabric-probe history [DIR] [options]",
      .summary =
          "Follows each link through the runs in DIR: slow decay, repeat offenders, new and cleared findings,\n"
          "and what changed with the software. The default is the folder where runs go without --out.",
      .flags = {{"profile", "NAME", "follow the runs of this profile (default: that of the newest run)"}},
      .most_operands = 1,
      .examples =
          "  fabric-probe history --profile nightly\n"
          "  fabric-probe history runs --format html > history.html"};
  syntax.add_flags({output_flags(), setting_flags({"config", "metrics"})});
  return syntax;
}

void print_history(const History& history, const OutputStyle& style) {
  if (style.slurm || style.format == Format::prometheus || style.format == Format::repairs) {
    print_result(history.result, style);
  } else if (style.format == Format::table) {
    write_history_table(std::cout, history, {.all_links = style.all_links, .colour = stdout_takes_colour()});
  } else if (style.format == Format::json) {
    write_history_json(std::cout, history);
  } else if (style.format == Format::csv) {
    write_history_csv(std::cout, history);
  } else {
    write_history_page(std::cout, history);
  }
}

}  // namespace

ExitCode history_command(Arguments arguments) {
  const CommandSyntax syntax = history_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  const OutputStyle style = chosen_style(line);
  const Configuration configuration = configure(line);
  const auto folder =
      line.operands().empty() ? default_runs_folder() : std::optional<std::filesystem::path>(line.operands().front());
  if (!folder) {
    throw InputError("DIR", "is needed, since there is no home folder for the default runs");
  }
  const History history =
      read_history(*folder, line.has("profile") ? std::optional(configuration.probe.profile) : std::nullopt,
                   configuration.thresholds);
  // Only on request: the config file's may be the probe's own file.
  if (configuration.metrics && line.has("metrics")) {
    export_metrics(*configuration.metrics, history.result);
  }
  print_history(history, style);
  return static_cast<ExitCode>(history.result.verdict);
}

}  // namespace fabric_probe
