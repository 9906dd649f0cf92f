#include "diagnosis/diagnose.hpp"

#include <algorithm>
#include <set>

#include "diagnosis/absorption.hpp"
#include "diagnosis/audits/audits.hpp"
#include "diagnosis/capacity/uplink_capacity.hpp"
#include "diagnosis/describe.hpp"
#include "diagnosis/ethernet/ethernet.hpp"
#include "diagnosis/far_end_evidence.hpp"
#include "diagnosis/link_figures.hpp"
#include "diagnosis/optics/optics.hpp"
#include "diagnosis/plan_labels.hpp"
#include "diagnosis/rail_settings.hpp"
#include "diagnosis/repair.hpp"
#include "diagnosis/resources.hpp"
#include "diagnosis/routes/switch_links.hpp"
#include "diagnosis/switches/switches.hpp"
#include "diagnosis/untested.hpp"
#include "record/link_evidence.hpp"

namespace fabric_probe {
namespace {

void take_in_audits(Inquiry& inquiry) {
  Audit audit = audit_hosts(inquiry.record, inquiry.baseline, inquiry.layout);
  const auto was_asked_for = [&](LinkIndex link) {
    return inquiry.layout.eligibility[link] != ProbeEligibility::not_asked;
  };
  for (Blame& blame : audit.blames) {
    if (blame.links().empty() || std::ranges::any_of(blame.links(), was_asked_for)) {
      if (accounts_for_flows(blame.finding)) {
        inquiry.set_aside_ends(blame.links());
      }
      inquiry.blames.push_back(std::move(blame));
    }
  }
  inquiry.gaps.insert(inquiry.gaps.end(), audit.gaps.begin(), audit.gaps.end());
}

/// What was read from the hosts comes first, and sets aside the links that it explains.
FlowDiagnosis examine(Inquiry& inquiry) {
  take_in_audits(inquiry);
  judge_resources(inquiry);
  judge_rail_settings(inquiry);
  judge_bond_members(inquiry);
  return diagnose_flows(inquiry);
}

void name_culprits(const Inquiry& inquiry, Blame& blame) {
  const RunRecord& record = inquiry.record;
  Finding& finding = blame.finding;
  const bool name_links = finding.links.empty();
  std::set<std::string> named(finding.hosts.begin(), finding.hosts.end());
  for (const LinkIndex link : blame.culprits) {
    if (name_links) {
      finding.links.push_back(record.link_id(link));
    }
    // A path lies in no host, even where one of its ends may be the cause.
    if (finding.scope != Scope::path && named.insert(record.node_of(link).host).second) {
      finding.hosts.push_back(record.node_of(link).host);
    }
  }
}

Verdict verdict_of(const RunResult& result) {
  const auto any_finding = [&](Severity severity) {
    return std::ranges::count(result.findings, severity, &Finding::severity) > 0;
  };
  const auto left_untested = [](const Finding& finding) {
    return finding.severity == Severity::suspect && info_of(finding.code).traits.blocks_testing;
  };
  if (any_finding(Severity::fault)) {
    return Verdict::fault;
  }
  if (std::ranges::any_of(result.findings, left_untested) || std::ranges::any_of(result.not_covered, &Gap::expected)) {
    return Verdict::incomplete;
  }
  return any_finding(Severity::suspect) ? Verdict::suspect : Verdict::healthy;
}

}  // namespace

RunResult diagnose(const RunRecord& record) {
  Inquiry inquiry(record);
  FlowDiagnosis flows = examine(inquiry);
  judge_uplink_capacity(inquiry, flows);
  describe_flows(inquiry, flows);
  judge_under_load(inquiry);
  for (Blame& blame : inquiry.blames) {
    name_culprits(inquiry, blame);
  }
  absorb_findings(inquiry.blames);
  std::vector<SwitchLinkResult> read_at_switches = weigh_switch_sweeps(inquiry);
  judge_physical_layer(inquiry);
  const bool imported = record.header.source == Source::imported;
  RunResult result{.source = record.header.source,
                   .node_count = record.nodes.size(),
                   .rail_count = imported ? 0 : inquiry.layout.rails.size(),
                   .links = describe_links(inquiry, flows.rate_scatter),
                   .sensitivity = flows.sensitivity,
                   .coverage = coverage_of(inquiry),
                   .loaded_share = flows.loaded_share};
  if (!imported) {
    result.started = record.header.started;
    result.elapsed = record.end ? std::optional(record.end->elapsed) : std::nullopt;
    result.start_up = record.end ? record.end->start_up.value_or(StartUpTimes{}) : StartUpTimes{};
  }
  add_incast_figures(record, result.links);
  result.not_covered = explain_untested(inquiry, result.links);
  judge_switch_links(inquiry, result);
  merge_switch_link_statuses(std::move(read_at_switches), result.switch_links);
  count_switch_links(inquiry, result);
  add_far_end_evidence(record, inquiry.blames, inquiry.gaps);
  result.not_covered.insert(result.not_covered.end(), inquiry.gaps.begin(), inquiry.gaps.end());
  for (Blame& blame : inquiry.blames) {
    name_culprits(inquiry, blame);
    result.findings.push_back(std::move(blame.finding));
  }
  blame_disturbed_neighbours(record, result);
  std::ranges::stable_sort(result.findings, std::greater{},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.scope); });
  add_plan_labels(record, result);
  result.verdict = verdict_of(result);
  result.repairs = check_repairs(record, result);
  return result;
}

OpenQuestions open_questions(const RunRecord& record) {
  constexpr std::size_t most_links = 256;  // each can add some 100 kB to the journal
  Inquiry inquiry(record);
  describe_flows(inquiry, examine(inquiry));
  std::set<LinkIndex> links;
  for (const std::string& id : record.header.settings.only_links) {
    if (const auto link = link_with_id(record, id); link && links.size() < most_links) {
      links.insert(*link);
    }
  }
  for (const Blame& blame : inquiry.blames) {
    if (blame.finding.severity != Severity::note && blame.finding.scope < Scope::network_switch &&
        links.size() + blame.culprits.size() <= most_links) {
      links.insert(blame.culprits.begin(), blame.culprits.end());
    }
    // A missing adapter has no link, so another port of its host reads the chassis serial.
    if (blame.finding.code == FindingCode::missing_device && blame.finding.hosts.size() == 1 &&
        links.size() < most_links) {
      const auto own = std::ranges::find(record.links, blame.finding.hosts.front(),
                                         [&](const Link& link) { return record.nodes[link.node].host; });
      if (own != record.links.end()) {
        links.insert(static_cast<LinkIndex>(own - record.links.begin()));
      }
    }
  }
  OpenQuestions questions{.retests = std::move(inquiry.retests), .links = {links.begin(), links.end()}};
  for (const HopIndex hop : inquiry.hops_to_trace) {
    std::ranges::copy(inquiry.wiring.pairs_that_may_cross(hop), std::back_inserter(questions.pairs_to_trace));
  }
  return questions;
}

}  // namespace fabric_probe
