#pragma once

#include <functional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "reports/redaction.hpp"
#include "reports/terminal_text.hpp"
#include "reports/ticket/ticket_case.hpp"

namespace fabric_probe {

using SheetRow = std::vector<std::string>;

/// One text file of a ticket. Text is redacted as it comes in, before escaping or wrapping could disguise a name.
class Sheet {
 public:
  /// With no redactor, names stay.
  explicit Sheet(Redactor* redactor) : redactor_(redactor) {}

  /// Never wrapped, so that a command can be pasted.
  void line(std::string_view text) { terminal_.line({{hidden(text)}}); }
  void heading(std::string_view text);
  void blank_line() { terminal_.blank_line(); }
  void paragraph(std::string_view prefix, std::string_view text) { terminal_.paragraph(prefix, hidden(text)); }
  /// Left out where the value is empty.
  void field(std::string_view label, std::string_view value);
  void labels(const std::vector<PlanLabel>& plan_labels);
  void table(const SheetRow& headings, const std::vector<SheetRow>& rows);
  /// Byte for byte, redaction aside.
  void verbatim(std::string_view text) { out_ << hidden(text); }

  std::string text() const { return out_.str(); }

 private:
  std::string hidden(std::string_view text) {
    return redactor_ != nullptr ? redactor_->redact(text) : std::string(text);
  }

  Redactor* redactor_;
  std::ostringstream out_;
  TerminalText terminal_{out_, false};
};

/// "a, b", without the empty ones.
std::string join_known(const SheetRow& parts, std::string_view separator = ", ");
/// "serial X", or nothing where the value is empty.
std::string if_stated(std::string_view label, std::string_view value);
/// "391.2 Gb/s", or "-".
std::string gbps_or_dash(std::optional<double> gbps);

void write_summary_sheet(Sheet& sheet, const TicketCase& ticket);
void write_findings_sheet(Sheet& sheet, const TicketCase& ticket);
void write_identity_sheet(Sheet& sheet, const TicketCase& ticket);
void write_partners_sheet(Sheet& sheet, const TicketCase& ticket);
void write_flows_sheet(Sheet& sheet, const TicketCase& ticket);
void write_counters_sheet(Sheet& sheet, const TicketCase& ticket);
void write_physical_sheet(Sheet& sheet, const TicketCase& ticket);
void write_kernel_log_sheet(Sheet& sheet, const TicketCase& ticket);
void write_gaps_sheet(Sheet& sheet, const TicketCase& ticket);

// Parts that the summary shares with the other sheets.
void write_ticket_finding(Sheet& sheet, const Finding& finding, std::size_t most_evidence);
void write_ticket_identity(Sheet& sheet, const TicketCase& ticket);

// Parts that the tickets of links and of other parts share.
/// The deciding trial, whether to return anything, and the finding behind that.
void write_ticket_decision(Sheet& sheet, const TicketRequest& request);
/// The command that reproduces it, the blanks for the trials, and what is missing.
void write_ticket_closing(Sheet& sheet, const RunRecord& record, const TicketRequest& request,
                          const std::vector<Uncollected>& gaps);
void write_ticket_run(Sheet& sheet, const RunRecord& record, const TicketRequest& request);
void write_ticket_flows(Sheet& sheet, const RunRecord& record, std::string_view title,
                        const std::function<bool(const FlowPlan&)>& wanted);
void write_ticket_gaps(Sheet& sheet, const RunResult& result, std::string_view subject,
                       const std::vector<Uncollected>& gaps);
void write_counter_table(Sheet& sheet, std::string_view title, const CounterSet& before, const CounterSet& after);

}  // namespace fabric_probe
