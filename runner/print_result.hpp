#pragma once

#include <filesystem>
#include <iosfwd>
#include <vector>

#include "record/result.hpp"
#include "reports/scheduler.hpp"
#include "runner/options/format.hpp"

namespace fabric_probe {

struct RunRecord;

struct OutputStyle {
  Format format = Format::table;
  bool all_links = false;
  std::optional<SlurmAnswer> slurm;  // in place of the format
};

/// --format, --all and --slurm, for every command that gives a verdict.
std::vector<Flag> output_flags();
OutputStyle chosen_style(const CommandLine& line, std::span<const Format> offered = result_formats);

/// On standard output, flushed. Returns the verdict's exit code. The record and the folder that it is saved in, where
/// there are any, add to the page and the repair list.
ExitCode print_result(const RunResult& result, const OutputStyle& style, const RunRecord* record = nullptr,
                      const std::optional<std::filesystem::path>& saved_in = std::nullopt);

/// With the list of repairs.
void write_run_page(std::ostream& out, const RunResult& result, const RunRecord* record,
                    const std::optional<std::filesystem::path>& saved_in);

}  // namespace fabric_probe
