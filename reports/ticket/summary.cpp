#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "record/ceiling.hpp"
#include "reports/columns.hpp"
#include "reports/ticket/sheet.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

// What keeps the summary to a page. The other files have the rest.
constexpr std::size_t summary_evidence_lines = 4;
constexpr std::size_t summary_partner_names = 3;
constexpr std::size_t reproducing_hosts = 5;

void write_recommendation(Sheet& sheet, const TicketCase& ticket, const ReturnDecision& decision) {
  sheet.line(fmt::format("RDMA link {}: {}", ticket.row.id, name_of(ticket.row.status)));
  sheet.paragraph(decision.recommended ? "RETURN RECOMMENDED. " : "NO RETURN RECOMMENDED. ", decision.why);
  if (!decision.grounds.empty()) {
    write_ticket_finding(sheet, *decision.grounds.front(), summary_evidence_lines);
  }
  if (decision.grounds.size() > 1) {
    sheet.paragraph("  ", fmt::format("findings.txt has {}.", count_of(decision.grounds.size() - 1, "more finding")));
  }
}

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
  sheet.field("Limits", join_known({stated("trained at", ticket.row.port_rate),
                                    stated("payload ceiling", host_ceiling(ticket.node, ticket.port)),
                                    stated("--expect-gbps", ticket.record.header.thresholds.expected_rate)}));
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

/// Its own host, its healthy partners', and then any on its rail that nothing is known against.
SheetRow hosts_to_reproduce_on(const TicketCase& ticket) {
  SheetRow hosts{ticket.node.host};
  const auto add = [&](const std::string& host) {
    if (hosts.size() < reproducing_hosts && std::ranges::count(hosts, host) == 0) {
      hosts.push_back(host);
    }
  };
  for (const TicketPartner& partner : ticket.partners) {
    if (partner.proved_good) {
      add(ticket.record.node_of(partner.link).host);
    }
  }
  for (const LinkResult& link : ticket.result.links) {
    if (link.rail == ticket.row.rail && link.status <= LinkStatus::untested) {
      add(link.host);
    }
  }
  return hosts;
}

/// The run's own options, for this link alone.
std::string reproducing_command(const TicketCase& ticket) {
  constexpr auto replaced = std::to_array<std::string_view>({"--out", "--link", "--since", "--format"});
  constexpr double launch_allowance_s = 60;
  const RunHeader& header = ticket.record.header;
  std::vector<std::string> words;
  if (header.source == Source::measured) {
    words = {"mpirun", "--timeout", fmt::format("{:.0f}", header.settings.deadline.count() + launch_allowance_s), "-H",
             join_known(hosts_to_reproduce_on(ticket), ",")};
  }
  words.insert(words.end(), {"fabric-probe", "--per-link", "--link", ticket.row.id});
  for (std::size_t at = 1; at < header.command.size(); ++at) {
    const std::string& word = header.command[at];
    const std::string flag = word.substr(0, word.find('='));
    if (std::ranges::count(replaced, flag) > 0) {
      at += flag == word ? 1 : 0;
    } else if (word != "--per-link") {
      words.push_back(word);
    }
  }
  return shell_words(words);
}

void write_trial_blanks(Sheet& sheet, const Finding& finding) {
  const bool in_the_slot = info_of(finding.code).site == FaultSite::pcie;
  const SheetRow trials =
      in_the_slot ? SheetRow{"Cleaned the slot", "Reseated the adapter", "Swapped the slot", "Swapped the adapter"}
                  : SheetRow{"Cleaned both ends", "Reseated both ends", "Swapped the cable", "Swapped the switch port"};
  sheet.heading("Trials, for the person on site to fill in; run the command above after each");
  for (const std::string& trial : trials) {
    sheet.paragraph(fmt::format("  {:<25}", trial),
                    "[ ] cured  [ ] stayed  [ ] moved with the part   by, when: ________");
  }
}

}  // namespace

void write_summary_sheet(Sheet& sheet, const TicketCase& ticket) {
  const ReturnDecision& decision = ticket.request.decision;
  write_recommendation(sheet, ticket, decision);
  sheet.blank_line();
  write_ticket_identity(sheet, ticket);
  write_expected_and_measured(sheet, ticket);
  sheet.field("Partners", partner_proof_text(ticket));
  if (ticket.record.header.source != Source::imported) {
    sheet.heading("To reproduce");
    sheet.line("  " + reproducing_command(ticket));
  }
  if (decision.hardware_fault_confirmed) {
    write_trial_blanks(sheet, *decision.grounds.front());
  }
  SheetRow missing;
  for (const Uncollected& gap : ticket_gaps(ticket)) {
    missing.push_back(gap.what);
  }
  if (!missing.empty()) {
    sheet.blank_line();
    sheet.paragraph("Not collected: ", join_known(missing, "; ") + ". not-collected.txt says why.");
  }
}

}  // namespace fabric_probe
