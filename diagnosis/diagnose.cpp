#include "diagnosis/diagnose.hpp"

#include <algorithm>
#include <set>

#include "diagnosis/audits/audits.hpp"
#include "diagnosis/far_end_evidence.hpp"
#include "diagnosis/flows/stages.hpp"
#include "diagnosis/link_figures.hpp"
#include "diagnosis/optics/optics.hpp"
#include "diagnosis/rates/stages.hpp"
#include "diagnosis/repair.hpp"
#include "diagnosis/untested.hpp"
#include "record/link_evidence.hpp"

namespace fabric_probe {
namespace {

/// Whether an audit's finding accounts for whatever the flows of its links go on to show.
bool accounts_for_flows(const Finding& finding) {
  switch (finding.code) {
    case FindingCode::down:
    case FindingCode::flapping:
    case FindingCode::miscabled:
      return finding.severity == Severity::fault;
    case FindingCode::low_rate:
      return finding.severity != Severity::note && finding.scope < Scope::network_switch;
    case FindingCode::pcie_downgraded:
      return finding.severity != Severity::note && finding.scope != Scope::gpu_path;
    default:
      return false;
  }
}

void take_in_audits(Inquiry& inquiry) {
  Audit audit = audit_hosts(inquiry.record, inquiry.baseline);
  const auto was_asked_for = [&](LinkIndex link) { return inquiry.layout.standing[link] != Standing::not_asked; };
  for (Blame& blame : audit.blames) {
    if (blame.links().empty() || std::ranges::any_of(blame.links(), was_asked_for)) {
      if (accounts_for_flows(blame.finding)) {
        inquiry.explain(blame.links());
      }
      inquiry.blames.push_back(std::move(blame));
    }
  }
  inquiry.gaps.insert(inquiry.gaps.end(), audit.gaps.begin(), audit.gaps.end());
}

/// A node that is about to freeze or die is slow and silent first. That is not the fault of its links.
void drop_doubts_about_lost_nodes(Inquiry& inquiry, std::size_t first_blame) {
  const auto doubts = std::ranges::stable_partition(
      inquiry.blames.begin() + static_cast<std::ptrdiff_t>(first_blame), inquiry.blames.end(), [&](const Blame& blame) {
        return blame.finding.severity != Severity::suspect || blame.finding.code == FindingCode::corrupt_data ||
               std::ranges::all_of(blame.culprits, [&](LinkIndex link) { return inquiry.is_reachable(link); });
      });
  for (const Blame& doubt : doubts) {
    for (const LinkIndex link : doubt.culprits) {
      inquiry.uncleared[link] = inquiry.uncleared[link] || !inquiry.is_reachable(link);
    }
  }
  inquiry.blames.erase(doubts.begin(), doubts.end());
}

void append(std::vector<Blame>& blames, std::vector<Blame> more) {
  blames.insert(blames.end(), std::make_move_iterator(more.begin()), std::make_move_iterator(more.end()));
}

/// Each stage sets aside the links that it explains, so the order goes from causes to their symptoms.
LinkRates examine(Inquiry& inquiry) {
  take_in_audits(inquiry);
  judge_resources(inquiry);
  const std::size_t first_from_flows = inquiry.blames.size();
  judge_loss(inquiry);
  judge_reachability(inquiry);
  judge_configured_mtus(inquiry);
  judge_corruption(inquiry);
  LinkRates rates = judge_link_rates(inquiry);
  judge_latency(inquiry);
  std::vector<Blame> gpu_blames = find_failing_gpus(inquiry);
  append(gpu_blames, judge_loopback(inquiry));
  append(gpu_blames, find_slow_gpus(inquiry, rates));
  file_gpu_blames(inquiry, std::move(gpu_blames));
  judge_duplex(inquiry);
  drop_doubts_about_lost_nodes(inquiry, first_from_flows);
  return rates;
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
    // A bad path between links that are good with others lies in no host.
    const bool lies_between =
        finding.scope == Scope::path && finding.code != FindingCode::corrupt_data && inquiry.rail_of(link).size() > 2;
    if (!lies_between && named.insert(record.node_of(link).host).second) {
      finding.hosts.push_back(record.node_of(link).host);
    }
  }
}

/// Where exactly the nodes that differ in software are slow, that difference is the likelier cause.
void tie_drift_to_slowness(std::vector<Finding>& findings) {
  const auto is_slow_host = [](const Finding& finding) {
    return finding.code == FindingCode::slow && finding.scope <= Scope::node;
  };
  std::set<std::string> slow_hosts;
  for (const Finding& finding : findings) {
    if (is_slow_host(finding)) {
      slow_hosts.insert(finding.hosts.begin(), finding.hosts.end());
    }
  }
  for (Finding& drift : findings) {
    if (drift.code != FindingCode::drift || slow_hosts.empty() ||
        std::set(drift.hosts.begin(), drift.hosts.end()) != slow_hosts) {
      continue;
    }
    drift.evidence.emplace_back("Exactly these nodes are slow.");
    for (Finding& slow : findings) {
      if (is_slow_host(slow)) {
        slow.cause_class = CauseClass::software;
        slow.evidence.push_back("Exactly the slow nodes show drift: " + drift.summary);
        slow.next_step =
            "First bring the drifted versions in line with the other nodes, and probe again. " + slow.next_step;
      }
    }
  }
}

Verdict verdict_of(const RunResult& result) {
  const auto any_finding = [&](Severity severity) {
    return std::ranges::count(result.findings, severity, &Finding::severity) > 0;
  };
  const auto left_untested = [](const Finding& finding) {
    return finding.severity == Severity::suspect &&
           (finding.code == FindingCode::node_lost || finding.code == FindingCode::memlock ||
            finding.code == FindingCode::qp_exhausted);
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
  Inquiry inquiry(record, Retesting::over);
  const LinkRates rates = examine(inquiry);
  judge_physical_layer(inquiry);
  const bool imported = record.header.source == Source::imported;
  RunResult result{.source = record.header.source,
                   .node_count = record.nodes.size(),
                   .rail_count = imported ? 0 : inquiry.layout.rails.size(),
                   .links = describe_links(inquiry, rates.table.noise),
                   .loaded_share = rates.loaded_share};
  if (!imported) {
    result.started = record.header.started;
    result.elapsed = record.end ? std::optional(record.end->elapsed) : std::nullopt;
  }
  result.not_covered = explain_untested(inquiry, result.links);
  add_far_end_evidence(record, inquiry.blames, inquiry.gaps);
  result.not_covered.insert(result.not_covered.end(), inquiry.gaps.begin(), inquiry.gaps.end());
  for (Blame& blame : inquiry.blames) {
    name_culprits(inquiry, blame);
    result.findings.push_back(std::move(blame.finding));
  }
  tie_drift_to_slowness(result.findings);
  std::ranges::stable_sort(result.findings, std::greater{},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.scope); });
  result.verdict = verdict_of(result);
  result.repairs = check_repairs(record, result);
  return result;
}

std::vector<FlowPlan> wanted_retests(const RunRecord& record) {
  Inquiry inquiry(record, Retesting::possible);
  examine(inquiry);
  return std::move(inquiry.retests);
}

std::vector<LinkIndex> links_in_question(const RunRecord& record) {
  constexpr std::size_t most_links = 256;  // each can add some 100 kB to the journal
  Inquiry inquiry(record, Retesting::over);
  examine(inquiry);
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
  }
  return {links.begin(), links.end()};
}

}  // namespace fabric_probe
