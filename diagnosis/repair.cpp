#include "diagnosis/repair.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "record/link_evidence.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// The lowest of the link's rates that the fault bears on.
std::optional<Gbps> rate_under_repair(const LinkResult& link, const EarlierFault& fault) {
  std::optional<Gbps> lowest;
  const auto take = [&](const auto& figures) {
    for (const auto& rate : {fault.direction == Direction::rx ? std::nullopt : figures.tx,
                             fault.direction == Direction::tx ? std::nullopt : figures.rx}) {
      lowest = rate && (!lowest || *rate < *lowest) ? rate : lowest;
    }
  };
  if (fault.scope == Scope::gpu_path) {
    std::ranges::for_each(link.gpus, take);
  } else {
    take(link);
  }
  return lowest;
}

std::string cable_serial_of(const RunRecord& record, LinkIndex link) {
  const ModuleReading* module = saved_module(record, link);
  return module != nullptr ? module->serial : "";
}

bool flows_ran_between(const RunRecord& record, LinkIndex link, std::optional<LinkIndex> other) {
  const auto ran = [&](LinkIndex sender, LinkIndex receiver) {
    return std::ranges::any_of(record.flows, [&](const FlowSample& flow) {
      return flow.plan.sender.link == sender && flow.plan.receiver.link == receiver && flow.measured.throughput;
    });
  };
  return other && ran(link, *other) && ran(*other, link);
}

/// Whether the readings that show this kind of fault were taken.
bool was_watched_for(const RunRecord& record, LinkIndex link, const LinkResult& row, FindingCode code) {
  const NodeSnapshot* node = saved_node_snapshot(record, link, Moment::end);
  const PortSnapshot* port = saved_port_snapshot(record, link, Moment::end);
  const auto adapter_hop_has = [&](auto reading) {
    return node != nullptr && std::ranges::any_of(node->hops, [&](const HopSample& hop) {
             const std::vector<PcieHop>& path = record.port_of(link).pcie_path;
             return hop.*reading && std::ranges::count(path, hop.lower, &PcieHop::lower) > 0;
           });
  };
  switch (info_of(code).sign) {
    case FaultSign::retries:
      return row.retries_per_s.has_value();
    case FaultSign::latency:
      return row.latency.has_value();
    case FaultSign::port_counters:
      return port != nullptr && !port->counters.empty();
    case FaultSign::optics:
      return port != nullptr && port->physical &&
             (port->physical->errors || (port->physical->module && !port->physical->module->rx_mw.empty()));
    case FaultSign::pcie_errors:
      return adapter_hop_has(&HopSample::aer);
    case FaultSign::pcie_link:
      return adapter_hop_has(&HopSample::under_load);
    default:
      return true;
  }
}

/// Why a link with no finding may still have its fault: this run could not have shown it.
std::optional<std::string> why_repair_is_unproven(const RunRecord& record, LinkIndex link, const LinkResult& row,
                                                  const EarlierFault& fault) {
  const Profile profile = record.header.settings.profile;
  const std::optional<Gbps> rate = rate_under_repair(row, fault);
  if (row.status == LinkStatus::untested) {
    return "The link was not tested in both directions.";
  }
  if (row.status != LinkStatus::ok) {
    return "The link suffers from a wider fault, which may hide its own.";
  }
  if (!record.end || record.end->ending != Ending::completed) {
    return "The run was cut short.";
  }
  if (!rate) {
    return "GPU memory, where the fault showed, was not tested.";
  }
  if (!was_watched_for(record, link, row, fault.code)) {
    return "The readings that showed the fault could not be taken this time.";
  }
  if (!fault.other_end.empty() && !flows_ran_between(record, link, link_with_id(record, fault.other_end))) {
    return fmt::format("The fault lay on the path to {}, which was not tested both ways.", fault.other_end);
  }
  if (fault.code == FindingCode::flapping && profile != Profile::soak) {
    return "A short run can fall between two flaps; check with --profile soak.";
  }
  if (profile < fault.profile) {
    return fmt::format("The fault was found by a longer test; check with --profile {}.", name_of(fault.profile));
  }
  // It would pass if its partners had slowed too, or the baseline or threshold that it failed were gone.
  const bool was_slow = info_of(fault.code).sign == FaultSign::rate && fault.severity == Severity::fault;
  const double least_gain = 1 + Thresholds{}.slow_share / 2;
  if (was_slow && fault.scope != Scope::path && fault.rate && *rate < *fault.rate * least_gain) {
    return fmt::format("No finding names it now, yet at {} it is no faster than the {} of before.", to_text(*rate),
                       to_text(*fault.rate));
  }
  return std::nullopt;
}

RepairCheck check_one_repair(const RunRecord& record, const RunResult& result, const EarlierFault& fault) {
  RepairCheck check{.earlier = fault, .reason = "The link is not in this run."};
  const auto link = link_with_id(record, fault.link);
  if (!link) {
    return check;
  }
  check.cable_serial = cable_serial_of(record, *link);
  if (!check.cable_serial.empty() && !fault.cable_serial.empty()) {
    check.cable = check.cable_serial == fault.cable_serial ? SerialChange::same : SerialChange::changed;
  }
  const LinkResult& row = result.links[*link];
  const auto against = findings_against(result, fault.link);
  const auto persists = std::ranges::find_if(against, [&](const Finding* finding) {
    return finding->severity == Severity::fault || (finding->code == fault.code && fault.severity != Severity::fault);
  });
  if (persists != against.end()) {
    check.outcome = RepairOutcome::not_fixed;
    check.reason = (*persists)->summary;
  } else if (!against.empty()) {
    check.reason = "It is suspect, and not confirmed: " + against.front()->summary;
  } else if (auto why = why_repair_is_unproven(record, *link, row, fault)) {
    check.reason = std::move(*why);
  } else {
    check.outcome = RepairOutcome::fixed;
    check.reason =
        fmt::format("It passed in both directions, and carries {}{}.", to_text(*rate_under_repair(row, fault)),
                    fault.rate ? " where it carried " + to_text(*fault.rate) : "");
  }
  return check;
}

}  // namespace

const Finding* finding_on_absent_link(const RunRecord& record, const RunResult& result, std::string_view link_id) {
  const auto found = std::ranges::find_if(result.findings, [&](const Finding& finding) {
    return finding.code == FindingCode::missing_device &&
           std::ranges::count(finding.hosts, link_id.substr(0, link_id.find(':'))) > 0;
  });
  return found == result.findings.end() || link_with_id(record, link_id) ? nullptr : &*found;
}

std::optional<EarlierFault> fault_to_check(const RunRecord& record, const RunResult& result, std::string_view link_id) {
  const auto against = findings_against(result, link_id);
  const Finding* const found = against.empty() ? finding_on_absent_link(record, result, link_id) : against.front();
  if (found == nullptr) {
    return std::nullopt;
  }
  const Finding& worst = *found;
  EarlierFault fault{.link = std::string(link_id),
                     .seen = record.header.started,
                     .code = worst.code,
                     .scope = worst.scope,
                     .severity = worst.severity,
                     .direction = worst.direction,
                     .profile = record.header.settings.profile};
  if (worst.scope == Scope::path && worst.links.size() == 2) {
    fault.other_end = worst.links[worst.links[0] == link_id ? 1 : 0];
  }
  if (const auto link = link_with_id(record, link_id)) {  // a missing adapter has a finding and no link
    fault.rate = rate_under_repair(result.links[*link], fault);
    fault.cable_serial = cable_serial_of(record, *link);
  }
  return fault;
}

std::vector<std::shared_ptr<const RepairCheck>> check_repairs(const RunRecord& record, const RunResult& result) {
  std::vector<std::shared_ptr<const RepairCheck>> checks;
  checks.reserve(record.header.earlier_faults.size());
  for (const auto& fault : record.header.earlier_faults) {
    checks.push_back(std::make_shared<const RepairCheck>(check_one_repair(record, result, *fault)));
  }
  return checks;
}

}  // namespace fabric_probe
