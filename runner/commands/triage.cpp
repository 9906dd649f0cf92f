#include <fmt/format.h>

#include <cstdint>
#include <iostream>

#include "record/journal.hpp"
#include "reports/redaction.hpp"
#include "runner/commands/command.hpp"
#include "runner/console.hpp"
#include "runner/log_files.hpp"
#include "runner/options/chosen_map.hpp"
#include "runner/print_result.hpp"
#include "runner/run/saved_runs.hpp"
#include "support/hostlist.hpp"
#include "triage/triage.hpp"

namespace fabric_probe {
namespace {

CommandSyntax triage_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe triage",
      .usage = "fabric-probe triage LOG... [options]",
      .summary =
          "Reads a failed or slow job's logs, and names the cause or the links worth probing. A LOG is a job's\n"
          "output, a kernel log or a CSV of step timings: a file, compressed or not, a folder, or - for\n"
          "standard input. Nothing leaves the machine.",
      .flags = {{"run", "RUN", "a saved run of this cluster, to turn GIDs, LIDs and interfaces into links"},
                {"similarity", "SHARE",
                 fmt::format("how alike two failures must be to count as one, 0 to 1 (default {})",
                             logs::default_similarity)},
                {"redact", "", "replace host names and addresses with aliases"}},
      .most_operands = SIZE_MAX,
      .examples =
          "  fabric-probe triage slurm-4711.out\n"
          "  fabric-probe triage job-logs/ dmesg-n4.txt --run runs/monday\n"
          "  journalctl -k | fabric-probe triage -\n"
          "  fabric-probe triage steps.csv --format json --redact"};
  syntax.add_flags({output_flags(), setting_flags({"config", "fabric-map", "node-name-map"})});
  return syntax;
}

/// A log confirms no fault, so it gives grounds for avoiding a host, but not for draining it.
ExitCode print_slurm_answer(const RunResult& result, SlurmAnswer answer) {
  if (answer == SlurmAnswer::use || answer == SlurmAnswer::resume) {
    throw InputError("--slurm", "a log shows no node to be good; probe the nodes for that answer");
  }
  if (answer != SlurmAnswer::exclude && answer != SlurmAnswer::avoid) {
    print_warning("a log confirms no fault, so there is no host to drain; --slurm exclude prints the suspects");
  } else if (const std::vector<std::string> hosts = logs::hosts_to_avoid(result); !hosts.empty()) {
    std::cout << to_hostlist(hosts) << '\n' << std::flush;
  } else if (!result.findings.empty()) {
    print_warning("the findings give no reason to avoid a host; see the table");
  }
  return static_cast<ExitCode>(result.verdict);
}

}  // namespace

ExitCode triage_command(Arguments arguments) {
  const CommandSyntax syntax = triage_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  if (line.operands().empty()) {
    throw InputError("triage", "needs a log file, a folder, or - for standard input");
  }
  const OutputStyle style = chosen_style(line);
  logs::TriageOptions options;
  if (const auto similarity = line.value("similarity")) {
    options.similarity = GivenValue{"--similarity", *similarity}.number(0, 1);
  }
  const auto run = line.has("run") ? std::optional(read_journal(journal_of(line.value("run")))) : std::nullopt;
  options.run = run ? &*run : nullptr;
  if (auto file = read_chosen_map(configure(line))) {
    options.map = std::move(file->map);
  }

  logs::LogReader reader;
  read_log_files(line.operands(), reader);
  RunResult result = logs::triage(reader.facts(), options);
  if (line.has("redact")) {
    result = Redactor(logs::named_hosts(reader.facts(), options)).redact(std::move(result));
  }
  return style.slurm ? print_slurm_answer(result, *style.slurm) : print_result(result, style);
}

}  // namespace fabric_probe
