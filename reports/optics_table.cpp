#include "reports/optics_table.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "record/physical.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::string known_pieces(std::vector<std::string> pieces) {
  std::erase(pieces, "");
  return fmt::format("{}", fmt::join(pieces, ", "));
}

InkedText lane_power_cell(const std::vector<double>& power_mw, std::size_t lane, const ModuleLimits& limits) {
  if (lane >= power_mw.size()) {
    return {"-"};
  }
  const double mw = power_mw[lane];
  const bool alarm = is_dark(mw) || mw < limits.low_alarm.value_or(0) || mw > limits.high_alarm.value_or(mw);
  return {is_dark(mw) ? "no light" : fmt::format("{:.2f}", to_dbm(mw)), alarm ? Ink::red
                                                                        : mw < limits.low_warning.value_or(0)
                                                                            ? Ink::yellow
                                                                            : Ink::plain};
}

void add_limit_row(const ModuleReading& module, const char* name, std::optional<double> ModuleLimits::* limit,
                   std::vector<GridRow>& rows) {
  const auto cell = [&](const ModuleLimits& limits) {
    return InkedText{limits.*limit ? fmt::format("{:.2f}", to_dbm(*(limits.*limit))) : "-"};
  };
  if (!module.rx_mw.empty() && (module.rx_limits.*limit || module.tx_limits.*limit)) {
    rows.push_back({{name}, cell(module.rx_limits), cell(module.tx_limits)});
  }
}

void write_lane_grid(TerminalText& terminal, const PhysicalReading& reading) {
  const ModuleReading module = reading.module.value_or(ModuleReading{});
  const auto errors = reading.errors ? reading.errors->raw_errors_by_lane : std::vector<std::uint64_t>{};
  std::vector<GridRow> rows;
  for (std::size_t lane = 0; lane < std::max({module.rx_mw.size(), module.tx_mw.size(), errors.size()}); ++lane) {
    const bool idle = std::ranges::count(module.idle_lanes, static_cast<int>(lane) + 1) > 0;
    rows.push_back({{std::to_string(lane + 1)},
                    idle ? InkedText{"unused"} : lane_power_cell(module.rx_mw, lane, module.rx_limits),
                    idle ? InkedText{"unused"} : lane_power_cell(module.tx_mw, lane, module.tx_limits),
                    {lane < errors.size() ? std::to_string(errors[lane]) : "-"}});
  }
  if (rows.empty()) {
    return;
  }
  add_limit_row(module, "low warning", &ModuleLimits::low_warning, rows);
  add_limit_row(module, "low alarm", &ModuleLimits::low_alarm, rows);
  add_limit_row(module, "high alarm", &ModuleLimits::high_alarm, rows);
  std::vector<GridColumn> columns{{"lane"}, {"rx dBm", true}, {"tx dBm", true}};
  if (!errors.empty()) {
    columns.push_back({"errors before FEC", true});
  }
  for (GridRow& row : rows) {
    row.resize(columns.size());
  }
  terminal.blank_line();
  terminal.grid(columns, std::move(rows));
}

void write_module_lines(TerminalText& terminal, const ModuleReading& module) {
  terminal.paragraph("Module: ",
                     known_pieces({module_identity(module), module.form,
                                   module.kind == CableKind::unknown ? "" : std::string(name_of(module.kind))}));
  if (const auto& limit = module.temperature_limits.high_alarm; module.temperature_c) {
    terminal.paragraph("Temperature: ", known_pieces({fmt::format("{:.1f} C", *module.temperature_c),
                                                      limit ? fmt::format("alarm above {:.0f} C", *limit) : ""}));
  }
}

}  // namespace

std::string optics_news(const RunResult& result) {
  if (!result.findings.empty()) {
    const Finding& finding = result.findings.front();
    return finding.severity == Severity::note ? "1 note" : std::string(name_of(finding.code));
  }
  if (result.verdict != Verdict::healthy) {
    return "too little to judge";
  }
  const ModuleReading module = result.module->reading.module.value_or(ModuleReading{});
  const auto lit = static_cast<std::size_t>(std::ranges::count_if(module.rx_mw, std::not_fn(is_dark)));
  const bool error_free = !result.links.empty() && result.links.front().bit_error_bound;
  return known_pieces({module.kind == CableKind::copper ? "copper cable" : "",
                       lit > 0 ? count_of(lit, "lane") + " lit" : "",
                       result.module->error_lines.empty() ? "error rates not read"
                       : error_free                       ? "no uncorrected error"
                                                          : "error rates within limits"});
}

std::string optics_extent(const RunResult& result) {
  return fmt::format("({}read as {})", result.links.empty() ? "" : result.links.front().id + ", ",
                     result.module->format);
}

void write_optics_tables(TerminalText& terminal, const ModuleSummary& summary) {
  const PhysicalReading& reading = summary.reading;
  if (reading.module || reading.link_up) {
    terminal.blank_line();
  }
  if (reading.module) {
    write_module_lines(terminal, *reading.module);
  }
  if (reading.link_up) {
    terminal.paragraph("Link: ",
                       known_pieces({*reading.link_up ? "up" : "down",
                                     reading.link_rate ? fmt::format("{:g}G", reading.link_rate->value) : "",
                                     reading.link_lanes ? count_of(*reading.link_lanes, "lane") : "", reading.fec}));
  }
  if (!reading.tool_advice.empty()) {
    terminal.paragraph("The vendor's tool says: ", reading.tool_advice);
  }
  write_lane_grid(terminal, reading);
  if (!summary.error_lines.empty()) {
    terminal.blank_line();
  }
  for (const std::string& line : summary.error_lines) {
    terminal.paragraph("", line + ".");
  }
}

}  // namespace fabric_probe
