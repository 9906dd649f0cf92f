#include "runner/print_result.hpp"

#include <fmt/format.h>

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
#include "support/hostlist.hpp"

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
          {"slurm", "ANSWER", "print only Slurm's part, and run nothing: exclude, reason, drain, resume, use or avoid"},
          {"need", "N", "with --slurm use: print N good nodes, and exit 0 if there are that many"},
          {"kubernetes", "ANSWER", "print only kubectl commands, which are never run: cordon or uncordon"}};
}

OutputStyle chosen_style(const CommandLine& line, std::span<const Format> offered) {
  OutputStyle style{chosen_format(line, offered), line.has("all")};
  for (const std::string_view flag : {"slurm", "kubernetes"}) {
    for (const std::string_view other : {"format", "kubernetes", "dry-run"}) {
      if (flag != other && line.has(flag) && line.has(other)) {
        throw InputError(fmt::format("--{}", flag), other == "dry-run"
                                                        ? "needs a verdict, and --dry-run gives none"
                                                        : fmt::format("cannot be combined with --{}", other));
      }
    }
  }
  if (const auto answer = line.value("slurm")) {
    style.slurm = GivenValue{"--slurm", *answer}.choice<SlurmAnswer>();
  }
  if (const auto answer = line.value("kubernetes")) {
    style.kubernetes = GivenValue{"--kubernetes", *answer}.choice<KubernetesAnswer>();
  }
  if (const auto count = line.value("need")) {
    if (style.slurm != SlurmAnswer::use) {
      throw InputError("--need", "needs --slurm use");
    }
    style.needed_nodes = GivenValue{"--need", *count}.whole_number(1, HostlistExpander::most_names);
  }
  return style;
}

ExitCode print_scheduler_answer(const RunResult& result, SchedulingDecision decision, const OutputStyle& style) {
  auto code = static_cast<ExitCode>(result.verdict);
  if (style.needed_nodes) {
    std::erase_if(decision.good, [names = SlurmNames(result)](const std::string& host) { return !names.of(host); });
    if (decision.good.size() < *style.needed_nodes) {
      print_error(fmt::format("--need {}: only {} of {} can be relied on", *style.needed_nodes, decision.good.size(),
                              count_of(result.node_count, "node")));
      return code == ExitCode::healthy ? ExitCode::incomplete : code;
    }
    decision.good.resize(*style.needed_nodes);
    code = ExitCode::healthy;
  }
  std::ranges::for_each(style.slurm ? write_slurm_answer(std::cout, result, decision, *style.slurm)
                                    : write_kubernetes_answer(std::cout, result, decision, style.kubernetes.value()),
                        print_warning);
  std::cout.flush();
  return code;
}

ExitCode print_result(const RunResult& result, const OutputStyle& style, const RunRecord* record,
                      const std::optional<std::filesystem::path>& saved_in) {
  if (style.answers_a_scheduler()) {
    const double drain_share = record != nullptr ? record->header.thresholds.drain_share : style.drain_share;
    return print_scheduler_answer(result, decide_scheduling(result, drain_share), style);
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
