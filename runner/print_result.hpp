#pragma once

#include <filesystem>
#include <iosfwd>
#include <vector>

#include "record/result.hpp"
#include "record/thresholds.hpp"
#include "reports/scheduler.hpp"
#include "runner/options/format.hpp"

namespace fabric_probe {

struct RunRecord;

struct OutputStyle {
  Format format = Format::table;
  bool all_links = false;
  std::optional<SlurmAnswer> slurm;               // in place of the format
  std::optional<KubernetesAnswer> kubernetes;     // likewise
  std::optional<std::size_t> needed_nodes;        // for --slurm use
  double drain_share = Thresholds{}.drain_share;  // where there is no record to say

  bool answers_a_scheduler() const { return slurm || kubernetes; }
};

/// --format, --all and the schedulers' flags, for every command that gives a verdict.
std::vector<Flag> output_flags();
OutputStyle chosen_style(const CommandLine& line, std::span<const Format> offered = result_formats);

/// On standard output, flushed. Returns the verdict's exit code. The record and the folder that it is saved in, where
/// there are any, add to the page and the repair list.
ExitCode print_result(const RunResult& result, const OutputStyle& style, const RunRecord* record = nullptr,
                      const std::optional<std::filesystem::path>& saved_in = std::nullopt);

/// With the list of repairs.
void write_run_page(std::ostream& out, const RunResult& result, const RunRecord* record,
                    const std::optional<std::filesystem::path>& saved_in);

/// The same for --slurm and --kubernetes. With --need, the exit code says whether there are that many good nodes.
ExitCode print_scheduler_answer(const RunResult& result, SchedulingDecision decision, const OutputStyle& style);

}  // namespace fabric_probe
