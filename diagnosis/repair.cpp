#include "diagnosis/repair.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/history/summarise.hpp"
#include "record/link_evidence.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::string host_of_link(std::string_view id) {
  return std::string(id.substr(0, id.find(':')));
}

const Finding* missing_device_on(const RunResult& result, const std::string& host) {
  const auto found = std::ranges::find_if(result.findings, [&](const Finding& finding) {
    return finding.code == FindingCode::missing_device && std::ranges::count(finding.hosts, host) > 0;
  });
  return found == result.findings.end() ? nullptr : &*found;
}

RepairCheck check_one_repair(const SummaryView& view, const EarlierFault& fault) {
  RepairCheck check{.earlier = fault, .reason = "The link is not in this run.", .host = host_of_link(fault.link)};
  const LinkSummary* const link = view.link(fault.link);
  if (link == nullptr) {
    return check;
  }
  check.host = view.run.host_of(*link);
  check.cable_serial = link->cable_serial;
  if (!check.cable_serial.empty() && !fault.cable_serial.empty()) {
    check.cable = check.cable_serial == fault.cable_serial ? SerialChange::same : SerialChange::changed;
  }
  const auto against = findings_against(view.run.result, fault.link);
  const auto persists = std::ranges::find_if(against, [&](const Finding* finding) {
    return finding->severity == Severity::fault || (finding->code == fault.code && fault.severity != Severity::fault);
  });
  if (persists != against.end()) {
    check.outcome = RepairOutcome::not_fixed;
    check.reason = (*persists)->summary;
  } else if (!against.empty()) {
    check.reason = "It is suspect, and not confirmed: " + against.front()->summary;
  } else if (auto why = view.why_unproven(*link, fault)) {
    check.reason = std::move(*why);
  } else {
    check.outcome = RepairOutcome::fixed;
    check.reason =
        fmt::format("It passed in both directions, and carries {}{}.", to_text(*rate_under_repair(*link, fault)),
                    fault.rate ? " where it carried " + to_text(*fault.rate) : "");
  }
  return check;
}

bool host_may_resume(const std::string& host, const std::vector<RepairCheck>& checks, const RunResult& result) {
  const auto is_fixed = [&](const std::string& link) {
    return std::ranges::any_of(checks, [&](const RepairCheck& check) {
      return check.earlier.link == link && check.outcome == RepairOutcome::fixed;
    });
  };
  const auto is_settled = [&](const RepairCheck& check) {
    return check.host != host ||
           (is_fixed(check.earlier.link) && std::ranges::all_of(check.earlier.other_faults, is_fixed));
  };
  return std::ranges::all_of(checks, is_settled) && std::ranges::none_of(result.findings, [&](const Finding& finding) {
           return finding.severity != Severity::note && std::ranges::count(finding.hosts, host) > 0;
         });
}

/// Nothing where the port is as it was, or the run did not look at it.
std::optional<Finding> disturbance_of(const RunRecord& record, const RunResult& result,
                                      const NeighbourPort& neighbour) {
  const std::string host = host_of_link(neighbour.link);
  const auto node = std::ranges::find(record.nodes, host, &NodeInventory::host);
  if (node == record.nodes.end() || node->ports.empty() || !findings_against(result, neighbour.link).empty()) {
    return std::nullopt;
  }
  const auto port = std::ranges::find(node->ports, neighbour.link, [&](const PortInventory& own) {
    return fmt::format("{}:{}:{}", host, own.device, own.number);
  });
  Finding finding{
      .code = FindingCode::down,
      .cause_class = CauseClass::hardware,
      .severity = Severity::fault,
      .links = {neighbour.link},
      .hosts = {host},
      .next_step = "The repair may have disturbed its cable. Reseat it at both ends, and check both links."};
  if (port == node->ports.end()) {
    return std::nullopt;  // the audit of missing devices has it, and a driver may have renamed it
  }
  if (port->state != PortState::active && port->state != PortState::unknown) {
    finding.summary = fmt::format("{} is down, and was active before the repair", neighbour.link);
    finding.evidence = {fmt::format("port state: {}", name_of(port->state))};
  } else if (port->rate && neighbour.port_rate && *port->rate < *neighbour.port_rate) {
    finding.code = FindingCode::low_rate;
    finding.summary = fmt::format("{} has trained at {:g} Gb/s, and ran at {:g} before the repair", neighbour.link,
                                  port->rate->value, neighbour.port_rate->value);
  } else {
    return std::nullopt;
  }
  return finding;
}

}  // namespace

const Finding* finding_on_absent_link(const RunRecord& record, const RunResult& result, std::string_view link_id) {
  return link_with_id(record, link_id) ? nullptr : missing_device_on(result, host_of_link(link_id));
}

std::optional<EarlierFault> fault_to_check(const SummaryView& view, std::string_view link_id) {
  const RunResult& result = view.run.result;
  const LinkSummary* const link = view.link(link_id);
  const std::string host = host_of_link(link_id);
  const auto against = findings_against(result, link_id);
  const Finding* const worst = !against.empty()  ? against.front()
                               : link == nullptr ? missing_device_on(result, host)
                                                 : nullptr;
  if (worst == nullptr) {
    return std::nullopt;
  }
  // A missing adapter has a finding and no link.
  EarlierFault fault = view.fault_on(link != nullptr ? *link : LinkSummary{.id = std::string(link_id)}, *worst);
  for (const LinkSummary* other : view.links_of(host)) {
    if (other != link && (other->readings & reading::active_port) != 0 && other->status != LinkStatus::down) {
      fault.neighbours.push_back({other->id, other->port_rate});
    }
  }
  for (const Finding& finding : result.findings) {
    if (finding.severity == Severity::fault && (&finding != worst || link != nullptr)) {
      note_other_fault(finding, fault);
    }
  }
  return fault;
}

void note_other_fault(const Finding& finding, EarlierFault& fault) {
  const std::string host = host_of_link(fault.link);
  if (std::ranges::count(finding.hosts, host) == 0) {
    return;
  }
  for (const std::string& place : finding.links.empty() ? std::vector{host} : finding.links) {
    if (place != fault.link && host_of_link(place) == host && std::ranges::count(fault.other_faults, place) == 0) {
      fault.other_faults.push_back(place);
    }
  }
}

void blame_disturbed_neighbours(const RunRecord& record, RunResult& result) {
  for (const auto& fault : record.header.earlier_faults) {
    for (const NeighbourPort& neighbour : fault->neighbours) {
      auto finding = disturbance_of(record, result, neighbour);
      if (!finding) {
        continue;
      }
      finding->evidence.push_back(
          fmt::format("it was sound on {}, when {} was blamed", to_text(fault->seen), fault->link));
      if (const auto link = link_with_id(record, neighbour.link)) {
        result.links[*link].status = finding->code == FindingCode::down ? LinkStatus::down : LinkStatus::degraded;
        result.links[*link].interest = Interest::ordinary;
      }
      result.findings.push_back(std::move(*finding));
    }
  }
}

std::vector<std::shared_ptr<const RepairCheck>> check_repairs(const RunRecord& record, const RunResult& result) {
  if (record.header.earlier_faults.empty()) {
    return {};
  }
  const RunSummary summary = summarise(record, result);
  const SummaryView view(summary);
  std::vector<RepairCheck> checks;
  for (const auto& fault : record.header.earlier_faults) {
    checks.push_back(check_one_repair(view, *fault));
  }
  std::vector<std::shared_ptr<const RepairCheck>> shared;
  for (RepairCheck check : checks) {
    check.host_may_resume = host_may_resume(check.host, checks, result);
    shared.push_back(std::make_shared<const RepairCheck>(std::move(check)));
  }
  return shared;
}

}  // namespace fabric_probe
