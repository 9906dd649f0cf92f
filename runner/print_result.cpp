#include "runner/print_result.hpp"

#include <algorithm>
#include <iostream>

#include "diagnosis/decisions.hpp"
#include "diagnosis/repair_list.hpp"
#include "record/stored_files.hpp"
#include "reports/html/page.hpp"
#include "reports/prometheus.hpp"
#include "reports/repair_list.hpp"
#include "reports/reports.hpp"
#include "runner/console.hpp"
#include "runner/options/values.hpp"

namespace fabric_probe {
namespace {

/// A check is run later and from another folder, so it names the run by its whole path.
std::vector<RepairItem> repairs_of(const RunResult& result, const RunRecord* record,
                                   const std::optional<std::filesystem::path>& saved_in) {
  std::error_code unreachable;
  return list_repairs(result, record, saved_in ? canonical(*saved_in, unreachable).string() : "");
}

}  // namespace

void write_run_page(std::ostream& out, const RunResult& result, const RunRecord* record,
                    const std::optional<std::filesystem::path>& saved_in) {
  write_page(out, result, record, repairs_of(result, record, saved_in));
}

std::vector<Flag> output_flags() {
  return {format_flag(result_formats),
          {"all", "", "list every link in the table, however large the run"},
          {"slurm", "ANSWER", "print only Slurm's part: exclude (a hostlist), reason, or drain (commands, never run)"}};
}

OutputStyle chosen_style(const CommandLine& line, std::span<const Format> offered) {
  OutputStyle style{chosen_format(line, offered), line.has("all")};
  if (const auto answer = line.value("slurm")) {
    if (line.has("format") || line.has("dry-run")) {
      throw InputError("--slurm", line.has("format") ? "cannot be combined with --format"
                                                     : "needs a verdict, and --dry-run gives none");
    }
    style.slurm = GivenValue{"--slurm", *answer}.choice<SlurmAnswer>();
  }
  return style;
}

ExitCode print_result(const RunResult& result, const OutputStyle& style, const RunRecord* record,
                      const std::optional<std::filesystem::path>& saved_in) {
  if (style.slurm) {
    std::ranges::for_each(write_slurm_answer(std::cout, result, decide_scheduling(result), *style.slurm),
                          print_warning);
    std::cout.flush();
    return static_cast<ExitCode>(result.verdict);
  }
  switch (style.format) {
    case Format::table:
      write_table(std::cout, result, {.all_links = style.all_links, .colour = stdout_takes_colour()});
      break;
    case Format::json:
      write_result_json(std::cout, result);
      break;
    case Format::csv:
      write_csv(std::cout, result, style.all_links);
      break;
    case Format::html:
      write_run_page(std::cout, result, record, saved_in);
      break;
    case Format::repairs:
      write_repairs_csv(std::cout, result, repairs_of(result, record, saved_in));
      std::ranges::for_each(repair_list_caveats(result), print_warning);
      break;
    case Format::prometheus:
      write_metrics(std::cout, result,
                    record != nullptr ? std::optional(record->header.settings.profile) : std::nullopt);
      break;
  }
  std::cout.flush();
  return static_cast<ExitCode>(result.verdict);
}

}  // namespace fabric_probe
