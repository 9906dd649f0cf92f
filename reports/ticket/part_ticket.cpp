#include "reports/ticket/part_ticket.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "record/part_lookup.hpp"
#include "reports/headline.hpp"
#include "reports/ticket/part_sheets.hpp"
#include "reports/ticket/switch_readings.hpp"
#include "support/shell_words.hpp"
#include "support/text.hpp"

namespace fabric_probe {

std::string status_counts_text(const std::map<LinkStatus, std::size_t>& counts) {
  SheetRow pieces;
  for (const auto& [status, count] : counts) {
    pieces.push_back(fmt::format("{} {}", count, name_of(status)));
  }
  return join_known(pieces);
}

std::vector<TicketFile> PartTicket::files() {
  add_file("summary.txt", [&](Sheet& sheet) {
    sheet.line(title());
    write_ticket_decision(sheet, request);
    sheet.blank_line();
    write_ticket_run(sheet, record, request);
    write_identity(sheet);
    write_ticket_closing(sheet, record, request, gaps());
  });
  add_file("findings.txt", [&](Sheet& sheet) {
    sheet.line(fmt::format("{} on {}, in a run on {}", count_of(part.findings.size(), "finding"), part.id,
                           count_of(result.node_count, "node")));
    for (const Finding* finding : part.findings) {
      write_ticket_finding(sheet, *finding, finding->evidence.size());
    }
  });
  add_file("identity.txt", [&](Sheet& sheet) {
    sheet.line("Identity of " + part.id);
    write_ticket_run(sheet, record, request);
    write_identity(sheet);
    sheet.heading("The run's command");
    sheet.line("  " + shell_words(record.header.command));
  });
  add_evidence();
  add_file("not-collected.txt", [&](Sheet& sheet) { write_ticket_gaps(sheet, result, "part", gaps()); });
  return std::move(files_);
}

void PartTicket::add_file(const char* name, const std::function<void(Sheet&)>& write) {
  Sheet sheet(redactor_);
  write(sheet);
  files_.push_back({name, sheet.text()});
}

std::string PartTicket::cables_of_switch_text(const std::string& name) const {
  std::map<LinkStatus, std::size_t> counts;
  for (const SwitchLinkResult& judged : result.switch_links) {
    if (&judged != part.cable && ends_on(judged.link, name)) {
      ++counts[judged.status];
    }
  }
  return status_counts_text(counts);
}

void PartTicket::write_cables_of_switch(Sheet& sheet, const std::string& name) const {
  std::vector<SheetRow> rows;
  for (const SwitchLinkResult& judged : result.switch_links) {
    if (const SwitchLink& link = judged.link; ends_on(link, name)) {
      rows.push_back({link.id, end_text(link.one_end), end_text(link.other_end), link.rate ? to_text(*link.rate) : "-",
                      std::string(name_of(judged.status))});
    }
  }
  sheet.heading(fmt::format("{} of {}", count_of(rows.size(), "switch link"), name));
  sheet.table({"switch link", "one end", "other end", "speed", "status"}, rows);
}

void PartTicket::add_switch_counters(const std::vector<SwitchLinkEnd>& ports) {
  if (ports.empty()) {
    return;
  }
  add_file("switch-counters.txt", [&](Sheet& sheet) {
    sheet.line("Raw readings of switch ports, before and after the load. The probe clears no counter.");
    for (const SwitchLinkEnd& port : ports) {
      write_switch_readings(sheet, record, port);
    }
  });
}

Uncollected PartTicket::unread_switch_counters() {
  return {"switch counters", "the run has none; on InfiniBand, probe as root with --switch-counters"};
}

bool PartTicket::is_on_switch(LinkIndex link, const std::string& name) const {
  const auto& place = record.links[link].switch_port;
  return place && place->switch_name == name;
}

std::vector<TicketFile> part_ticket_files(const RunRecord& record, const RunResult& result,
                                          const TicketRequest& request, Redactor* redactor) {
  switch (request.part->kind) {
    case RepairKind::switch_link:
      return switch_link_ticket_files(record, result, request, redactor);
    case RepairKind::network_switch:
      return switch_ticket_files(record, result, request, redactor);
    default:
      return missing_device_ticket_files(record, result, request, redactor);
  }
}

}  // namespace fabric_probe
