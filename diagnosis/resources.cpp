#include "diagnosis/resources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

Blame blame_untestable_nodes(const Inquiry& inquiry, FindingCode code, CauseClass cause_class,
                             const std::map<NodeIndex, std::string>& reasons) {
  constexpr std::size_t most_lines = 5;
  Blame blame{{.code = code, .scope = Scope::node, .cause_class = cause_class, .severity = Severity::suspect}};
  for (const auto& [node, reason] : reasons) {
    blame.finding.hosts.push_back(inquiry.record.nodes[node].host);
    if (blame.finding.evidence.size() < most_lines) {
      blame.finding.evidence.push_back(fmt::format("{}: {}", inquiry.record.nodes[node].host, reason));
    }
  }
  return blame;
}

/// Nodes that fell silent in the same step may share a cause; others do not.
void report_lost_nodes(Inquiry& inquiry) {
  std::map<Seconds, std::map<NodeIndex, std::string>> by_moment;
  std::optional<Seconds> moment;
  for (const LostNode& lost : inquiry.record.lost_nodes) {
    constexpr Seconds same_step{0.1};
    moment = moment && lost.at - *moment < same_step ? *moment : lost.at;
    by_moment[*moment].try_emplace(lost.node, fmt::format("{}, {:.1f} s into the run", lost.reason, lost.at.count()));
  }
  for (const auto& [at, reasons] : by_moment) {
    Blame blame = blame_untestable_nodes(inquiry, FindingCode::node_lost, CauseClass::unknown, reasons);
    blame.finding.summary =
        fmt::format("{} dropped out of the run; that says nothing about any link", list_some(blame.finding.hosts));
    blame.finding.next_step =
        "Check that the node is up, its management network, and its kernel log; then run the probe again.";
    inquiry.blames.push_back(std::move(blame));
  }
}

/// Reports the nodes at which flows failed for this cause.
void report_shortage(Inquiry& inquiry, FailureCause cause, FindingCode code, std::string_view summary,
                     std::string_view next_step) {
  std::map<NodeIndex, std::string> reasons;
  std::set<LinkIndex> links;
  for (const FlowSample& flow : inquiry.record.flows) {
    if (flow.failure && flow.failure->cause == cause) {
      const LinkIndex link = end_of(flow.plan, flow.failure->seen_at).link;
      reasons.try_emplace(inquiry.record.links[link].node, flow.failure->detail);
      links.insert(link);
    }
  }
  if (reasons.empty()) {
    return;
  }
  Blame blame = blame_untestable_nodes(inquiry, code, CauseClass::config, reasons);
  Finding& finding = blame.finding;
  // The audit's note that buffers were shrunk to fit is overtaken where they still did not.
  std::erase_if(inquiry.blames, [&](const Blame& note) {
    return note.finding.code == code && std::ranges::all_of(note.finding.hosts, [&](const std::string& host) {
             return std::ranges::count(finding.hosts, host) > 0;
           });
  });
  // Queue pairs run out on an adapter, but locked memory on a host, whose links only suffer from it.
  (cause == FailureCause::memlock ? blame.affected : blame.culprits).assign(links.begin(), links.end());
  inquiry.set_aside_ends(blame.links());
  finding.scope = links.size() == 1 && cause != FailureCause::memlock ? Scope::link : Scope::node;
  finding.summary = fmt::format(
      "{} could not be tested: {}",
      finding.scope == Scope::link ? inquiry.record.link_id(*links.begin()) : list_some(finding.hosts), summary);
  finding.next_step = next_step;
  inquiry.blames.push_back(std::move(blame));
}

}  // namespace

void judge_resources(Inquiry& inquiry) {
  report_lost_nodes(inquiry);
  report_shortage(inquiry, FailureCause::memlock, FindingCode::memlock, "the locked-memory limit is too low",
                  "Make `ulimit -l` unlimited inside the job: LimitMEMLOCK=infinity for slurmd or sshd, "
                  "PropagateResourceLimitsExcept=MEMLOCK in Slurm, or IPC_LOCK for a container.");
  report_shortage(inquiry, FailureCause::qp_exhausted, FindingCode::qp_exhausted,
                  "the adapter refused to create queue pairs",
                  "Find what holds them with `rdma resource show qp`, and check the job's RDMA cgroup limits.");
}

}  // namespace fabric_probe
