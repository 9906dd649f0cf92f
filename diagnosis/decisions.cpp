#include "diagnosis/decisions.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "record/link_evidence.hpp"
#include "record/repair.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

bool is_confirmed_in_one_part(const Finding& finding) {
  return finding.severity == Severity::fault && finding.candidates.empty();
}

/// A path has two ends and whatever lies between them, so it excludes no host.
bool justifies_exclusion(const Finding& finding) {
  const bool in_a_host =
      finding.scope == Scope::link || finding.scope == Scope::gpu_path || finding.scope == Scope::node;
  return is_confirmed_in_one_part(finding) && in_a_host && !finding.hosts.empty();
}

bool justifies_a_return(const Finding* finding) {
  return is_confirmed_in_one_part(*finding) && finding->cause_class == CauseClass::hardware &&
         finding->scope == Scope::link;
}

std::string why_no_return_for(const Finding& finding) {
  const std::string_view code = name_of(finding.code);
  if (finding.cause_class == CauseClass::config || finding.cause_class == CauseClass::software) {
    return fmt::format("This is a {} fault ({}); new hardware would not cure it.",
                       finding.cause_class == CauseClass::config ? "configuration" : "software", code);
  }
  if (finding.cause_class == CauseClass::congestion) {
    return "This is congestion; new hardware for this link would not cure it.";
  }
  if (finding.severity != Severity::fault) {
    return fmt::format("The finding ({}) is suspect, and not confirmed. Run the command below with --profile soak.",
                       code);
  }
  if (!finding.candidates.empty()) {
    return fmt::format("The fault ({}) lies in one of {}, and the run cannot tell which.", code,
                       list_some(finding.candidates));
  }
  switch (finding.scope) {
    case Scope::link:
      return fmt::format("The fault ({}) is confirmed, but nothing shows that hardware causes it.", code);
    case Scope::gpu_path:
      return "The fault lies on the host's path to a GPU, not in this link. Raise it with the server's vendor.";
    case Scope::path:
      return "The fault lies on a path between links, and neither end is shown to cause it.";
    default:
      return fmt::format("The link is a victim of a wider fault, of the whole {}.", name_of(finding.scope));
  }
}

/// The findings that do not name the link, and whose place it is part of.
std::vector<const Finding*> findings_around(const RunResult& result, const Link& link, const std::string& host) {
  std::vector<const Finding*> around;
  for (const Finding& finding : result.findings) {
    const bool on_its_switch = link.switch_port && finding.part == link.switch_port->switch_name;
    const bool on_its_host = finding.scope == Scope::node && std::ranges::count(finding.hosts, host) > 0;
    const bool on_its_rail = finding.part == fmt::format("rail {}", link.rail);
    const bool everywhere = finding.scope == Scope::fabric;
    if (finding.severity != Severity::note && (on_its_switch || on_its_host || on_its_rail || everywhere)) {
      around.push_back(&finding);
    }
  }
  return around;
}

}  // namespace

SchedulingDecision decide_scheduling(const RunResult& result, double drain_share) {
  SchedulingDecision decision;
  std::map<std::string, std::vector<const Finding*>, decltype(&natural_less)> lasting_faults(natural_less);
  for (const Finding& finding : result.findings) {
    if (!justifies_exclusion(finding)) {
      decision.faults_outside_hosts += finding.severity == Severity::fault ? 1 : 0;
      continue;
    }
    for (const std::string& host : finding.hosts) {
      if (auto& lasting = lasting_faults[host]; !info_of(finding.code).traits.follows_the_job) {
        lasting.push_back(&finding);
      }
    }
  }
  constexpr double rounding_error = 1e-9;
  const auto nodes = static_cast<double>(std::max(result.node_count, lasting_faults.size()));
  decision.drain_limit = static_cast<std::size_t>(std::max(0.0, std::ceil(drain_share * nodes - rounding_error)));
  std::size_t drained = 0;
  for (auto& [host, lasting] : lasting_faults) {
    const bool over_the_limit = !lasting.empty() && ++drained > decision.drain_limit;
    decision.excluded.push_back({host, std::move(lasting), over_the_limit});
  }
  for (const auto& check : result.repairs) {
    if (check->host_may_resume && std::ranges::count(decision.repaired, check->host) == 0) {
      decision.repaired.push_back(check->host);
    }
  }
  sort_out_nodes(result, decision);
  return decision;
}

SchedulingDecision decide_scheduling(const History& history, double drain_share) {
  constexpr std::chrono::days repair_lifetime{7};
  SchedulingDecision decision = decide_scheduling(history.result, drain_share);
  std::set<std::string, decltype(&natural_less)> repaired(natural_less);
  for (const FleetFault& fault : history.cleared_faults) {
    if (justifies_exclusion(fault.finding) && !info_of(fault.finding.code).traits.follows_the_job &&
        history.age_of(fault.cleared_by.value()) < repair_lifetime) {
      repaired.insert(fault.finding.hosts.begin(), fault.finding.hosts.end());
    }
  }
  for (const ExcludedHost& excluded : decision.excluded) {
    repaired.erase(excluded.host);
  }
  decision.repaired.assign(repaired.begin(), repaired.end());
  return decision;
}

ReturnDecision decide_return(const RunRecord& record, const RunResult& result, LinkIndex link) {
  const LinkResult& row = result.links.at(link);
  std::vector<const Finding*> against = findings_against(result, row.id);
  std::ranges::stable_partition(against, justifies_a_return);
  if (!against.empty() && justifies_a_return(against.front())) {
    const bool measured = result.source == Source::measured;
    const std::string why =
        measured ? fmt::format(
                       "A hardware fault ({}) is confirmed in this link. Return only the part that this trial picks.",
                       name_of(against.front()->code))
                 : fmt::format("The run is {}. On measured hardware, its finding would justify one.",
                               name_of(result.source));
    return {.recommended = measured, .hardware_fault_confirmed = true, .why = why, .grounds = against};
  }
  if (!against.empty()) {
    return {.why = why_no_return_for(*against.front()), .grounds = against};
  }
  if (row.status == LinkStatus::ok) {
    return {.why = "The link is healthy: it passed in both directions, and no finding names it."};
  }
  const std::vector<const Finding*> around = findings_around(result, record.links[link], row.host);
  if (row.status == LinkStatus::untested) {
    return {.why = "The link was not tested, so the run says nothing about it.", .grounds = around};
  }
  if (!around.empty() && around.front()->cause_class == CauseClass::config) {
    return {.why = why_no_return_for(*around.front()), .grounds = around};
  }
  return {.why = "The link is a victim of a wider fault, and is not itself to blame.", .grounds = around};
}

}  // namespace fabric_probe
