#include <fmt/format.h>

#include <algorithm>

#include "record/ceiling.hpp"
#include "reports/columns.hpp"
#include "reports/ticket/sheet.hpp"
#include "support/shell_words.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

// What keeps the summary to a page. The other files have the rest.
constexpr std::size_t summary_evidence_lines = 4;
constexpr std::size_t summary_partner_names = 3;

/// The healthy links of the same rail and adapter model.
std::vector<const LinkResult*> healthy_peer_links(const TicketCase& ticket) {
  std::vector<const LinkResult*> peers;
  for (LinkIndex link = 0; link < ticket.record.links.size(); ++link) {
    const LinkResult& other = ticket.result.links[link];
    if (link != ticket.request.link && other.status == LinkStatus::ok && other.rail == ticket.row.rail &&
        ticket.record.port_of(link).model == ticket.port.model) {
      peers.push_back(&other);
    }
  }
  return peers;
}

void write_expected_and_measured(Sheet& sheet, const TicketCase& ticket) {
  const std::vector<const LinkResult*> peers = healthy_peer_links(ticket);
  const BaselineLink approved = ticket.request.approved != nullptr ? *ticket.request.approved : BaselineLink{};
  const auto value_of = [](std::optional<Gbps> rate) { return rate ? std::optional(rate->value) : std::nullopt; };
  std::vector<SheetRow> rows;
  const auto add_row = [&](const FigureColumn& column, std::optional<double> in_baseline = std::nullopt) {
    std::vector<double> others;
    for (const LinkResult* link : peers) {
      if (const auto value = column.read(*link)) {
        others.push_back(*value);
      }
    }
    if (const auto own = column.read(ticket.row); own || !others.empty()) {
      const bool of_gpu = &column == &columns::gpu_tx || &column == &columns::gpu_rx;
      rows.push_back({fmt::format("{}{}", of_gpu ? "GPU " : "", column.heading), figure_text(column.kind, own),
                      figure_text(column.kind, median_if_any(others)), figure_text(column.kind, in_baseline)});
    }
  };
  add_row(columns::tx, value_of(approved.tx));
  add_row(columns::rx, value_of(approved.rx));
  for (const FigureColumn* column : {&columns::gpu_tx, &columns::gpu_rx, &columns::latency_p99, &columns::retries}) {
    add_row(*column);
  }
  sheet.heading(fmt::format("Measured against expected (the median of {})", count_of(peers.size(), "healthy peer")));
  sheet.table({"", "measured", "expected", "baseline"}, rows);
  const auto stated = [](std::string_view label, std::optional<Gbps> rate) {
    return if_stated(label, rate ? to_text(*rate) : "");
  };
  sheet.field(
      "Limits",
      join_known({stated("trained at", ticket.row.port_rate),
                  stated("payload ceiling", host_ceiling(ticket.node, ticket.port)),
                  stated("--expect-gbps", ticket.record.header.thresholds.expected_rate_of(ticket.port.model))}));
}

std::string partner_proof_text(const TicketCase& ticket) {
  if (ticket.partners.empty()) {
    return "none: no traffic crossed this link";
  }
  std::vector<std::string> good;
  std::vector<double> rates;
  for (const TicketPartner& partner : ticket.partners) {
    if (partner.proved_good) {
      good.push_back(ticket.record.link_id(partner.link));
      rates.insert(rates.end(), partner.with_others.rates_gbps.begin(), partner.with_others.rates_gbps.end());
    }
  }
  if (good.empty()) {
    return fmt::format("{}, none of them proved good with a third link", ticket.partners.size());
  }
  return fmt::format("{} of {} proved good ({}): a median of {} in their flows with third links", good.size(),
                     ticket.partners.size(), list_some(good, summary_partner_names),
                     gbps_or_dash(median_if_any(rates)));
}

}  // namespace

void write_ticket_decision(Sheet& sheet, const TicketRequest& request) {
  const ReturnDecision& decision = request.decision;
  if (!request.trials.deciding.empty()) {
    sheet.paragraph("Deciding trial: ", request.trials.deciding);
  }
  sheet.paragraph(decision.recommended ? "RETURN RECOMMENDED. " : "NO RETURN RECOMMENDED. ", decision.why);
  if (!decision.grounds.empty()) {
    write_ticket_finding(sheet, *decision.grounds.front(), summary_evidence_lines);
  }
  if (decision.grounds.size() > 1) {
    sheet.paragraph("  ", fmt::format("findings.txt has {}.", count_of(decision.grounds.size() - 1, "more finding")));
  }
}

void write_ticket_closing(Sheet& sheet, const RunRecord& record, const TicketRequest& request,
                          const std::vector<Uncollected>& gaps) {
  if (record.header.source != Source::imported) {
    sheet.heading("To reproduce");
    sheet.line("  " + shell_words(request.check));
  }
  if (!request.trials.steps.empty()) {
    sheet.heading("Trials, for the person on site to fill in; run the command above after each");
  }
  for (const std::string& trial : request.trials.steps) {
    sheet.paragraph(fmt::format("  {:<25}", trial),
                    "[ ] cured  [ ] stayed  [ ] moved with the part   by, when: ________");
  }
  SheetRow missing;
  for (const Uncollected& gap : gaps) {
    missing.push_back(gap.what);
  }
  if (!missing.empty()) {
    sheet.blank_line();
    sheet.paragraph("Not collected: ", join_known(missing, "; ") + ". not-collected.txt says why.");
  }
}

void write_summary_sheet(Sheet& sheet, const TicketCase& ticket) {
  sheet.line(fmt::format("RDMA link {}: {}", ticket.row.id, name_of(ticket.row.status)));
  write_ticket_decision(sheet, ticket.request);
  sheet.blank_line();
  write_ticket_identity(sheet, ticket);
  write_expected_and_measured(sheet, ticket);
  sheet.field("Partners", partner_proof_text(ticket));
  write_ticket_closing(sheet, ticket.record, ticket.request, ticket_gaps(ticket));
}

}  // namespace fabric_probe
