#include "reports/ticket/ticket_case.hpp"

#include <algorithm>
#include <map>

#include "record/dossier.hpp"
#include "record/far_end.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

bool belongs_in_a_tally(const FlowSample& flow) {
  const bool says_nothing = flow.failure && (flow.failure->cause == FailureCause::peer_lost ||
                                             flow.failure->cause == FailureCause::interrupted);
  const FlowPlan& plan = flow.plan;
  const bool ordinary =
      plan.purpose == FlowPurpose::survey || plan.purpose == FlowPurpose::retest || plan.purpose == FlowPurpose::soak;
  return ordinary && !says_nothing && !plan.uses_gpu() && plan.sender.link != plan.receiver.link;
}

void add_to_tally(FlowTally& tally, const FlowSample& flow) {
  ++tally.flows;
  if (flow.failure) {
    ++tally.failed;
  } else if (flow.measured.throughput) {
    tally.rates_gbps.push_back(flow.measured.throughput->rate.value);
  }
  tally.congested += shows_congestion(flow) ? 1 : 0;
  if (!flow.sender_counters) {
    return;
  }
  if (const auto retries =
          flow.sender_counters->empty() ? std::optional<std::uint64_t>(0) : retry_count(*flow.sender_counters)) {
    tally.retries = tally.retries.value_or(0) + *retries;
  }
}

std::vector<TicketPartner> tally_partners(const RunRecord& record, const RunResult& result, LinkIndex link) {
  std::map<LinkIndex, TicketPartner> by_link;
  for (const FlowSample& flow : record.flows) {
    if (flow.plan.sender.link == link && belongs_in_a_tally(flow)) {
      add_to_tally(by_link[flow.plan.receiver.link].sent_to, flow);
    } else if (flow.plan.receiver.link == link && belongs_in_a_tally(flow)) {
      add_to_tally(by_link[flow.plan.sender.link].received_from, flow);
    }
  }
  for (const FlowSample& flow : record.flows) {
    const LinkIndex sender = flow.plan.sender.link;
    const LinkIndex receiver = flow.plan.receiver.link;
    for (const auto& [end, third] : {std::pair(sender, receiver), std::pair(receiver, sender)}) {
      const auto partner = by_link.find(end);
      if (partner != by_link.end() && third != link && result.links[third].status <= LinkStatus::untested &&
          belongs_in_a_tally(flow)) {
        add_to_tally(partner->second.with_others, flow);
      }
    }
  }
  std::vector<TicketPartner> partners;
  for (auto& [index, partner] : by_link) {
    partner.link = index;
    partner.proved_good = result.links[index].status == LinkStatus::ok && !partner.with_others.rates_gbps.empty();
    partners.push_back(std::move(partner));
  }
  return partners;
}

void add_host_gaps(const TicketCase& ticket, std::vector<Uncollected>& gaps) {
  if (ticket.after == nullptr) {
    gaps.push_back({"readings after the load", "the run was cut short, or the node stopped answering"});
  } else if (ticket.after->counters.empty()) {
    gaps.push_back({"port counters", ticket.after->no_counters_reason});
  }
  if (ticket.dossier == nullptr) {
    gaps.push_back({"adapter and chassis serials, and kernel log",
                    ticket.record.header.source != Source::measured
                        ? "no hardware was probed"
                        : "they are read at the close, for links then in question; probe this one with --link"});
    return;
  }
  if (!ticket.dossier->product_gap.empty()) {
    gaps.push_back({"adapter serial", ticket.dossier->product_gap});
  }
  if (ticket.dossier->chassis_serial.empty()) {
    gaps.push_back({"chassis serial", ticket.dossier->chassis_gap});
  }
  if (!ticket.dossier->kernel_log_gap.empty()) {
    gaps.push_back({"kernel log", ticket.dossier->kernel_log_gap});
  }
}

void add_cable_gaps(const TicketCase& ticket, std::vector<Uncollected>& gaps) {
  const FarEndReading* far_end = ticket.latest(&PortSnapshot::far_end);
  if (!ticket.switch_port()) {
    gaps.push_back({"switch port", "neither the port nor a --fabric-map named it"});
  }
  if (far_end == nullptr || far_end->counters.empty()) {
    gaps.push_back({"switch-side counters", far_end != nullptr && !far_end->unread_reason.empty()
                                                ? far_end->unread_reason
                                                : "the switch could not be asked; read them on the switch"});
  }
  const PhysicalReading* physical = ticket.latest(&PortSnapshot::physical);
  if (physical != nullptr && !physical->uncollected.empty()) {
    gaps.insert(gaps.end(), physical->uncollected.begin(), physical->uncollected.end());
    return;
  }
  if (ticket.module == nullptr) {
    gaps.push_back({"cable identity and optics", ticket.port.software ? "a software device has no physical layer"
                                                                      : "the run has no reading of the module"});
  }
  if (!ticket.port.software && (physical == nullptr || physical->outputs.empty())) {
    gaps.push_back({"vendor tools' output", "none was kept for this port"});
  }
}

}  // namespace

TicketCase::TicketCase(const RunRecord& run, const RunResult& judged, const TicketRequest& asked)
    : record(run),
      result(judged),
      request(asked),
      node(run.node_of(asked.link)),
      port(run.port_of(asked.link)),
      row(judged.links.at(asked.link)),
      before(saved_port_snapshot(run, asked.link, Moment::start)),
      after(saved_port_snapshot(run, asked.link, Moment::end)),
      dossier(latest(&PortSnapshot::dossier)),
      module(saved_module(run, asked.link)),
      findings(findings_against(judged, row.id)),
      partners(tally_partners(run, judged, asked.link)) {}

std::optional<SwitchPort> TicketCase::switch_port() const {
  const FarEndReading* far_end = latest(&PortSnapshot::far_end);
  return far_end != nullptr && far_end->place ? far_end->place : record.links[request.link].switch_port;
}

std::optional<double> median_if_any(std::vector<double> values) {
  return values.empty() ? std::nullopt : std::optional(median(std::move(values)));
}

std::vector<Uncollected> ticket_gaps(const TicketCase& ticket) {
  std::vector<Uncollected> gaps;
  add_host_gaps(ticket, gaps);
  add_cable_gaps(ticket, gaps);
  return gaps;
}

}  // namespace fabric_probe
