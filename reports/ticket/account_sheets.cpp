#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "record/addressing.hpp"
#include "record/dossier.hpp"
#include "record/far_end.hpp"
#include "record/flow_failure.hpp"
#include "reports/columns.hpp"
#include "reports/headline.hpp"
#include "reports/ticket/sheet.hpp"
#include "support/shell_words.hpp"
#include "support/text.hpp"

// What the link is, what it did, and what was found.

namespace fabric_probe {
namespace {

constexpr std::size_t most_ticket_flows = 2000;  // in each of the two tables

std::string guid_if_known(std::uint64_t guid) {
  return guid == 0 ? "" : fmt::format("GUID 0x{:016x}", guid);
}

std::string ticket_run_text(const RunRecord& record) {
  const RunHeader& header = record.header;
  if (header.source == Source::imported) {
    return "another tool's results, of unknown date";
  }
  return join_known(
      {fmt::format("started {} (UTC)", to_text(header.started)),
       record.end ? fmt::format("{} after {:.1f} s", name_of(record.end->ending), record.end->elapsed.count())
                  : "never finished",
       if_stated("profile", name_of(header.settings.profile)), if_stated("fabric-probe", header.tool_version)});
}

std::string ticket_adapter_text(const TicketCase& ticket) {
  const PortInventory& port = ticket.port;
  const ProductData product = ticket.dossier != nullptr ? ticket.dossier->product : ProductData{};
  return join_known({port.device.empty() ? "" : fmt::format("{} port {}", port.device, port.number), product.name,
                     if_stated("board id", port.model), if_stated("part", product.part),
                     if_stated("revision", product.revision), if_stated("serial", product.serial),
                     guid_if_known(port.guid), if_stated("firmware", port.firmware),
                     if_stated("driver version", port.driver_version)});
}

std::string ticket_pci_path(const PortInventory& port) {
  SheetRow path{port.pci ? to_text(*port.pci) : ""};
  for (const PcieHop& hop : port.pcie_path) {
    path.push_back(hop.lower == port.pci ? "" : to_text(hop.lower));
    path.push_back(hop.upper ? to_text(*hop.upper) : "");
  }
  std::ranges::reverse(path);
  return join_known(path, " > ");
}

std::string tally_text(const FlowTally& tally) {
  if (tally.flows == 0) {
    return "no flow";
  }
  return join_known({tally.rates_gbps.empty() ? "" : gbps_or_dash(median_if_any(tally.rates_gbps)),
                     count_of(tally.flows, "flow"), tally.failed > 0 ? fmt::format("{} failed", tally.failed) : "",
                     tally.congested > 0 ? fmt::format("{} held back", tally.congested) : "",
                     tally.retries ? fmt::format("{} retries", *tally.retries) : "retries unread"});
}

std::string moved_counters_text(const std::optional<CounterSet>& changes) {
  if (!changes) {
    return "unread";
  }
  SheetRow moved;
  for (const CounterValue& change : *changes) {
    moved.push_back(change.absent ? fmt::format("{} {}", change.counter->name, name_of(*change.absent))
                                  : fmt::format("{} +{}", change.counter->name, change.count));
  }
  return moved.empty() ? "none" : join_known(moved);
}

SheetRow ticket_flow_row(const RunRecord& record, const FlowSample& flow) {
  const auto name_end = [&](const FlowEndpoint& end) { return record.link_id(end.link) + (end.gpu ? " (GPU)" : ""); };
  const FlowMeasurement& measured = flow.measured;
  return {fmt::format("{:.2f}", flow.started.count()),
          std::string(name_of(flow.plan.purpose)),
          name_end(flow.plan.sender),
          name_end(flow.plan.receiver),
          measured.throughput ? to_text(measured.throughput->rate) : "-",
          measured.latency ? figure_text(FigureKind::latency, measured.latency->p99.count()) : "-",
          measured.packets > 0 ? std::to_string(measured.packets) : "-",
          moved_counters_text(flow.sender_counters),
          moved_counters_text(flow.receiver_counters),
          flow.failure ? to_text(*flow.failure) : ""};
}

}  // namespace

void write_ticket_flows(Sheet& sheet, const RunRecord& record, std::string_view title,
                        const std::function<bool(const FlowPlan&)>& wanted) {
  std::vector<SheetRow> rows;
  std::size_t count = 0;
  for (const FlowSample& flow : record.flows) {
    if (wanted(flow.plan) && ++count <= most_ticket_flows) {
      rows.push_back(ticket_flow_row(record, flow));
    }
  }
  sheet.heading(fmt::format("{}: {} of {}", title, rows.size(), count_of(count, "flow")));
  sheet.table({"at s", "purpose", "sender", "receiver", "rate", "p99 us", "packets", "sender's counters",
               "receiver's counters", "failure"},
              rows);
}

void write_ticket_finding(Sheet& sheet, const Finding& finding, std::size_t most_evidence) {
  sheet.heading(
      join_known({fmt::format("Finding: {}", name_of(finding.code)),
                  finding.direction ? if_stated("direction", name_of(*finding.direction)) : "",
                  if_stated("severity", name_of(finding.severity)), if_stated("scope", name_of(finding.scope)),
                  if_stated("class", name_of(finding.cause_class))}));
  sheet.paragraph("  ", finding.summary);
  if (const std::string ends = ends_text(finding); !ends.empty()) {
    sheet.paragraph("  Cable: ", ends);
  }
  if (!finding.candidates.empty()) {
    sheet.paragraph("  Candidates: ", candidates_text(finding));
  }
  for (std::size_t at = 0; at < std::min(most_evidence, finding.evidence.size()); ++at) {
    sheet.paragraph("  - ", finding.evidence[at]);
  }
  if (!finding.next_step.empty()) {
    sheet.paragraph("  Next step: ", finding.next_step);
  }
}

void write_ticket_run(Sheet& sheet, const RunRecord& record, const TicketRequest& request) {
  sheet.field("Run", ticket_run_text(record));
  sheet.field("Category", request.category);
  sheet.field("Physical host", request.physical_host);
  sheet.field("Instance id", request.instance_id);
}

void write_ticket_identity(Sheet& sheet, const TicketCase& ticket) {
  const FarEndReading* far_end = ticket.latest(&PortSnapshot::far_end);
  const auto switch_port = ticket.switch_port();
  write_ticket_run(sheet, ticket.record, ticket.request);
  sheet.field("Host",
              join_known({ticket.node.host,
                          if_stated("chassis serial", ticket.dossier != nullptr ? ticket.dossier->chassis_serial : ""),
                          if_stated("kernel version", ticket.node.kernel),
                          ticket.node.virtual_machine ? "a virtual machine" : ""}));
  sheet.field("Adapter", ticket_adapter_text(ticket));
  sheet.field("PCI path", ticket_pci_path(ticket.port));
  const std::string cable = ticket.module != nullptr ? module_identity(*ticket.module) : "";
  sheet.field("Cable", cable.empty() ? "not identified" : cable);
  sheet.field("Far end", join_known({switch_port ? to_text(*switch_port) : "not identified",
                                     far_end != nullptr ? guid_if_known(far_end->node_guid) : ""}));
  sheet.labels(ticket.record.links[ticket.request.link].labels);
}

void write_findings_sheet(Sheet& sheet, const TicketCase& ticket) {
  std::vector<const Finding*> findings = ticket.request.decision.grounds;
  for (const Finding& finding : ticket.result.findings) {
    if (finding.severity == Severity::note && std::ranges::count(finding.links, ticket.row.id) > 0) {
      findings.push_back(&finding);
    }
  }
  sheet.line(fmt::format("{} on {}, in a run of {} on {}", count_of(findings.size(), "finding"), ticket.row.id,
                         count_of(ticket.result.links.size(), "link"), count_of(ticket.result.node_count, "node")));
  for (const Finding* finding : findings) {
    write_ticket_finding(sheet, *finding, finding->evidence.size());
  }
}

void write_identity_sheet(Sheet& sheet, const TicketCase& ticket) {
  const PortInventory& port = ticket.port;
  sheet.line("Identity of " + ticket.row.id);
  write_ticket_identity(sheet, ticket);
  sheet.field("Port", join_known({std::string(name_of(port.link_layer)), std::string(name_of(port.state)),
                                  port.physical_state, ticket.row.port_rate ? to_text(*ticket.row.port_rate) : "",
                                  port.mtu_bytes ? fmt::format("MTU {}", *port.mtu_bytes) : "",
                                  if_stated("interface", port.netdev)}));
  for (const GidEntry& entry : port.gids) {
    if (entry.index == port.gid_index) {
      sheet.field("GID", fmt::format("{} at index {}, {}", to_text(entry.gid), entry.index, name_of(entry.type)));
    }
  }
  if (const auto& planned = ticket.record.links[ticket.request.link].switch_port;
      planned && to_text(*planned) != to_text(*ticket.switch_port())) {
    sheet.field("In the map", to_text(*planned));
  }
  for (const PcieHop& hop : port.pcie_path) {
    const auto stated = [](std::string_view label, const std::optional<PcieLink>& link) {
      return if_stated(label, link ? to_text(*link) : "");
    };
    sheet.field("PCIe link",
                join_known({"above " + to_text(hop.lower), stated("at", hop.current),
                            stated("lower end can do", hop.lower_max), stated("upper end can do", hop.upper_max)}));
  }
  sheet.heading("The run's command");
  sheet.line("  " + shell_words(ticket.record.header.command));
}

void write_partners_sheet(Sheet& sheet, const TicketCase& ticket) {
  sheet.line("Partners of " + ticket.row.id);
  sheet.paragraph("",
                  "Rates are medians from host memory. A partner is proved good where no finding concerns it and it "
                  "carried traffic with third links. flows.txt has every flow.");
  sheet.blank_line();
  std::vector<SheetRow> rows;
  for (const TicketPartner& partner : ticket.partners) {
    const LinkResult& row = ticket.result.links[partner.link];
    rows.push_back({row.id, row.switch_port.value_or("-"), std::string(name_of(row.status)),
                    partner.proved_good ? "yes" : "no", tally_text(partner.sent_to), tally_text(partner.received_from),
                    tally_text(partner.with_others)});
  }
  sheet.table({"partner", "switch port", "status", "proved good", "from this link", "to this link", "with third links"},
              rows);
}

void write_flows_sheet(Sheet& sheet, const TicketCase& ticket) {
  const LinkIndex link = ticket.request.link;
  std::set<LinkIndex> partners;
  for (const TicketPartner& partner : ticket.partners) {
    partners.insert(partner.link);
  }
  sheet.line("RDMA writes, with the counters that moved during each. Times are from the end of the job's start-up.");
  write_ticket_flows(sheet, ticket.record, ticket.row.id,
                     [&](const FlowPlan& flow) { return flow.sender.link == link || flow.receiver.link == link; });
  write_ticket_flows(sheet, ticket.record, "Its partners without it", [&](const FlowPlan& flow) {
    const LinkIndex sender = flow.sender.link;
    const LinkIndex receiver = flow.receiver.link;
    return sender != link && receiver != link && (partners.contains(sender) || partners.contains(receiver));
  });
}

void write_ticket_gaps(Sheet& sheet, const RunResult& result, std::string_view subject,
                       const std::vector<Uncollected>& gaps) {
  sheet.line(fmt::format("{} for this {}", gaps.empty() ? "Everything was collected" : "Not collected", subject));
  for (const Uncollected& gap : gaps) {
    sheet.paragraph("  - ", join_known({gap.what, gap.why}, ": "));
  }
  if (!result.not_covered.empty()) {
    sheet.heading("Not covered by the run as a whole");
  }
  for (const Gap& gap : result.not_covered) {
    sheet.paragraph("  - ", join_known({gap.what, gap.why}, ": "));
  }
}

void write_gaps_sheet(Sheet& sheet, const TicketCase& ticket) {
  write_ticket_gaps(sheet, ticket.result, "link", ticket_gaps(ticket));
}

}  // namespace fabric_probe
