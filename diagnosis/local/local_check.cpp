#include "diagnosis/local/local_check.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/audits/audits.hpp"
#include "diagnosis/local/events.hpp"
#include "diagnosis/local/watch.hpp"

namespace fabric_probe {
namespace {

/// The baseline's links of this machine, found by its adapters' GUIDs where it was renamed. Probe settings decide
/// only the measured rates, which are not used here.
std::optional<Baseline> baseline_of_this_host(const RunRecord& record, std::vector<Gap>& gaps) {
  const NodeInventory& node = record.nodes.front();
  const std::optional<Baseline>& whole = record.header.baseline;
  const std::string subject = "comparison with a baseline";
  if (!whole) {
    if (!record.header.thresholds.expected_ports) {
      gaps.push_back({"missing adapters", "no baseline or --expect-ports says what this node should have"});
    }
    return std::nullopt;
  }
  if (whole->source != Source::measured) {
    gaps.push_back({subject, fmt::format("it is {}, and is not used for measured hardware", name_of(whole->source))});
    return std::nullopt;
  }
  // A card that was moved here from another node must not bring that node's name with it, hence the vote.
  std::map<std::string, int> votes{{node.host, 0}};
  for (const BaselineLink& link : whole->links) {
    if (link.guid != 0 && std::ranges::count(node.ports, link.guid, &PortInventory::guid) > 0) {
      ++votes[link.host];
    }
  }
  const std::string host = std::ranges::max_element(votes, {}, [&](const auto& vote) {
                             return std::pair(vote.second, vote.first == node.host);
                           })->first;
  Baseline own{.source = whole->source, .approved = whole->approved, .runs = whole->runs};
  std::ranges::copy_if(whole->links, std::back_inserter(own.links),
                       [&](const BaselineLink& link) { return link.host == host; });
  if (own.links.empty()) {
    gaps.push_back({subject, fmt::format("it has neither {} nor any of its adapters", node.host)});
    return std::nullopt;
  }
  return own;
}

/// The audits are worded and weighed for a probe inside a job.
void adapt_audit_to_rest(Finding& finding) {
  if (finding.code == FindingCode::nccl_hca_mismatch) {  // the caller's environment is not the job's
    finding.severity = std::min(finding.severity, Severity::suspect);
  }
  if (finding.code == FindingCode::gpudirect_unavailable) {  // there are no figures to explain
    const auto drop_consequence = [](std::string& text) { text = text.substr(0, text.find(", so ")); };
    drop_consequence(finding.summary);
    std::ranges::for_each(finding.evidence, drop_consequence);
  }
}

LinkStatus status_at_rest(const Finding& finding) {
  if (finding.severity == Severity::fault && finding.code == FindingCode::down) {
    return LinkStatus::down;
  }
  if (finding.cause_class == CauseClass::config) {
    return LinkStatus::affected;
  }
  return finding.severity == Severity::fault ? LinkStatus::degraded : LinkStatus::suspect;
}

LinkResult link_at_rest(const RunRecord& record, LinkIndex link, std::optional<double> retries_per_s) {
  const NodeInventory& node = record.node_of(link);
  const PortInventory& port = record.port_of(link);
  const bool active = port.state == PortState::active;
  LinkResult row{.id = record.link_id(link),
                 .host = node.host,
                 .rail = record.links[link].rail,
                 .port_rate = active && !port.software ? port.rate : std::nullopt,
                 .status = active ? LinkStatus::ok : LinkStatus::untested,
                 .retries_per_s = retries_per_s};
  if (const auto& far_end = record.links[link].switch_port) {
    row.switch_port = to_text(*far_end);
  }
  for (const GpuInventory& gpu : node.gpus) {
    if (gpu.is_served_by(record.links[link].port)) {
      row.gpus.push_back({.pci = gpu.pci});
    }
  }
  return row;
}

void file_local_blame(Blame blame, RunResult& result) {
  Finding& finding = blame.finding;
  const auto worsen = [&](LinkIndex link, LinkStatus status) {
    if (finding.severity != Severity::note) {
      result.links[link].status = std::max(result.links[link].status, status);
    }
  };
  const bool name_links = finding.links.empty();
  for (const LinkIndex link : blame.culprits) {
    worsen(link, status_at_rest(finding));
    finding.hosts = {result.links[link].host};
    if (name_links) {
      finding.links.push_back(result.links[link].id);
    }
  }
  for (const LinkIndex link : blame.affected) {
    worsen(link, LinkStatus::affected);
  }
  result.findings.push_back(std::move(finding));
}

std::optional<std::string> why_nothing_is_checked(const RunRecord& record) {
  if (record.nodes.front().ports.empty()) {
    return "the node has no RDMA device";
  }
  if (record.links.empty()) {
    return "no RDMA port is a rail; 'fabric-probe topology' says why";
  }
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    if (record.port_of(link).state == PortState::active) {
      return std::nullopt;
    }
  }
  return "no rail port is active";
}

Verdict verdict_at_rest(const RunResult& result) {
  const Severity worst = result.findings.empty() ? Severity::note : result.findings.front().severity;
  if (worst == Severity::fault) {
    return Verdict::fault;
  }
  if (std::ranges::any_of(result.not_covered, &Gap::expected)) {
    return Verdict::incomplete;
  }
  return worst == Severity::suspect ? Verdict::suspect : Verdict::healthy;
}

}  // namespace

LocalCheck check_local_node(const RunRecord& record, const std::optional<LocalState>& earlier) {
  LocalWatch watch = watch_counters(record, earlier);
  RunResult result{.subject = Subject::local_check,
                   .source = record.header.source,
                   .started = record.header.started,
                   .node_count = 1,
                   .rail_count = record.links.size()};
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    result.links.push_back(link_at_rest(record, link, watch.retries_per_s[link]));
  }
  std::vector<Gap>& gaps = result.not_covered;
  if (const auto reason = why_nothing_is_checked(record)) {
    gaps.push_back({"every link", *reason, true});
  } else {
    gaps = std::move(watch.gaps);
    gaps.push_back({"bandwidth and latency", "a local check sends no traffic"});
  }
  if (std::ranges::any_of(record.snapshots.front().snapshot.hops, [](const HopSample& hop) { return !hop.aer; })) {
    gaps.push_back({"PCIe errors of some hops", "the kernel shows no AER counts for them"});
  }

  const std::optional<Baseline> baseline = baseline_of_this_host(record, gaps);
  Audit audit = audit_hosts(record, baseline ? &*baseline : nullptr);
  gaps.insert(gaps.end(), audit.gaps.begin(), audit.gaps.end());
  for (Blame& blame : audit.blames) {
    adapt_audit_to_rest(blame.finding);
    file_local_blame(std::move(blame), result);
  }
  for (Blame& blame : blame_local_events(record, watch.state.events)) {
    file_local_blame(std::move(blame), result);
  }
  std::ranges::stable_sort(result.findings, std::greater{}, &Finding::severity);
  result.verdict = verdict_at_rest(result);
  return {std::move(result), std::move(watch.state)};
}

}  // namespace fabric_probe
