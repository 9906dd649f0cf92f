#include "reports/optics_table.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <functional>
#include <map>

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
  terminal.paragraph(
      "Module: ",
      known_pieces({module_identity(module), module.form,
                    module.kind == CableKind::unknown ? "" : std::string(name_of(module.kind)),
                    module.state == ModuleState::unknown ? "" : fmt::format("state {}", name_of(module.state))}));
  if (const ModuleLimits& limits = module.temperature_limits; module.temperature_c) {
    terminal.paragraph(
        "Temperature: ",
        known_pieces({fmt::format("{:.1f} C", *module.temperature_c),
                      limits.high_warning ? fmt::format("warning above {:.0f} C", *limits.high_warning) : "",
                      limits.high_alarm ? fmt::format("alarm above {:.0f} C", *limits.high_alarm) : ""}));
  }
}

void write_saved_port(TerminalText& terminal, const SavedPort& port) {
  const PhysicalReading& reading = port.reading;
  if (reading.module) {
    write_module_lines(terminal, *reading.module);
  }
  if (reading.link_up) {
    terminal.paragraph("Link: ",
                       known_pieces({*reading.link_up ? "up" : "down",
                                     reading.link_rate ? fmt::format("{:g}G", reading.link_rate->value) : "",
                                     reading.link_lanes ? count_of(*reading.link_lanes, "lane") : "", reading.fec}));
  }
  if (const std::string status = firmware_status(reading); !status.empty()) {
    terminal.paragraph("The firmware says: ", status);
  }
  write_lane_grid(terminal, reading);
  if (!port.error_lines.empty()) {
    terminal.blank_line();
  }
  for (const std::string& line : port.error_lines) {
    terminal.paragraph("", line + ".");
  }
}

/// "all 2 ports ok", "1 of 8 ports down, 2 suspect".
std::string tally_of_ports(const RunResult& result) {
  std::map<LinkStatus, std::size_t, std::greater<>> counts;
  for (const LinkResult& link : result.links) {
    ++counts[link.status];
  }
  counts.erase(LinkStatus::ok);
  if (result.verdict == Verdict::fault && counts.upper_bound(LinkStatus::degraded) != counts.begin()) {
    counts.erase(LinkStatus::suspect);  // a headline speaks of one severity
  }
  std::vector<std::string> pieces;
  for (const auto& [status, count] : counts) {
    const std::string of_all = pieces.empty() ? fmt::format(" of {} ports", result.links.size()) : "";
    pieces.push_back(fmt::format("{}{} {}", count, of_all, name_of(status)));
  }
  const std::string ports = count_of(result.links.size(), "port");
  const std::string clean =
      result.verdict == Verdict::healthy ? "all " + ports + " ok" : ports + " passed what could be judged";
  return !pieces.empty()
             ? known_pieces(pieces)
             : known_pieces({clean, result.findings.empty() ? "" : count_of(result.findings.size(), "note")});
}

}  // namespace

std::string optics_news(const RunResult& result) {
  if (result.links.size() > 1) {
    return tally_of_ports(result);
  }
  if (!result.findings.empty()) {
    const Finding& finding = result.findings.front();
    return finding.severity == Severity::note ? "1 note" : std::string(name_of(finding.code));
  }
  if (result.verdict != Verdict::healthy) {
    return "too little to judge";
  }
  const SavedPort& port = result.module->ports.front();
  const ModuleReading module = port.reading.module.value_or(ModuleReading{});
  const auto lit = static_cast<std::size_t>(std::ranges::count_if(module.rx_mw, std::not_fn(is_dark)));
  const bool error_free = !result.links.empty() && result.links.front().bit_error_bound;
  return known_pieces({module.kind == CableKind::copper ? "copper cable" : "",
                       lit > 0 ? count_of(lit, "lane") + " lit" : "",
                       lit == 0 && port.reading.status_opcode == 0U ? "the firmware sees no issue" : "",
                       port.error_lines.empty() ? "error rates not read"
                       : error_free             ? "no uncorrected error"
                                                : "error rates within limits"});
}

std::string optics_extent(const RunResult& result) {
  const std::vector<SavedPort>& ports = result.module->ports;
  std::vector<std::string> formats;
  for (const SavedPort& port : ports) {
    if (std::ranges::count(formats, port.format) == 0) {
      formats.push_back(port.format);
    }
  }
  return fmt::format("({}read as {})", ports.size() == 1 ? ports.front().name + ", " : "", known_pieces(formats));
}

void write_optics_tables(TerminalText& terminal, const ModuleSummary& summary) {
  for (const SavedPort& port : summary.ports) {
    if (summary.ports.size() > 1) {
      terminal.blank_line();
      terminal.line({{port.name, Ink::bold}, {port.format.empty() ? "not read" : ""}});
    } else if (port.reading.module || port.reading.link_up || !firmware_status(port.reading).empty()) {
      terminal.blank_line();
    }
    write_saved_port(terminal, port);
  }
}

}  // namespace fabric_probe
