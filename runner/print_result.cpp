#include "runner/print_result.hpp"

#include <iostream>

#include "record/stored_files.hpp"
#include "reports/html/page.hpp"
#include "reports/prometheus.hpp"
#include "reports/reports.hpp"
#include "runner/console.hpp"

namespace fabric_probe {

std::vector<Flag> output_flags() {
  return {format_flag(result_formats), {"all", "", "list every link in the table, however large the run"}};
}

OutputStyle chosen_style(const CommandLine& line, std::span<const Format> offered) {
  return {chosen_format(line, offered), line.has("all")};
}

ExitCode print_result(const RunResult& result, const OutputStyle& style, const RunRecord* record) {
  switch (style.format) {
    case Format::table:
      write_table(std::cout, result, {.all_links = style.all_links, .colour = stdout_takes_colour()});
      break;
    case Format::json:
      write_result_json(std::cout, result);
      break;
    case Format::csv:
      write_csv(std::cout, result);
      break;
    case Format::html:
      write_page(std::cout, result, record);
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
