#include <fmt/format.h>

#include <algorithm>

#include "triage/common_ends.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

/// The hosts that a report of dead processes names, by address or by task.
std::set<std::string> hosts_reported_dead(const Job& job, const Clue& report) {
  std::set<std::string> hosts{peer_end(report)};
  for (const int task : report.event->ranks) {
    hosts.insert(job.host_of_task(task));
  }
  hosts.erase("");
  return hosts;
}

std::set<std::string> hosts_lost(const Job& job, const Clue& clue) {
  if (clue.kind() == EventKind::process_unresponsive) {
    return hosts_reported_dead(job, clue);
  }
  return clue.own.host.empty() ? std::set<std::string>() : std::set{clue.own.host};
}

std::set<int> ranks_named(const Clues& clues) {
  std::set<int> ranks;
  for (const Clue* clue : clues) {
    ranks.insert(clue->event->ranks.begin(), clue->event->ranks.end());
  }
  return ranks;
}

}  // namespace

/// A node or process that the scheduler or a monitor lost, or a process that ended before anybody complained.
void find_lost_nodes(Job& job, Causes& causes) {
  std::set<std::string> explained;
  bool any_stopping_cause = false;
  for (const Cause& cause : causes) {
    if (cause.explains >= Explains::process || (cause.explains == Explains::timeouts && !cause.hosts.empty())) {
      explained.insert(cause.hosts.begin(), cause.hosts.end());
      any_stopping_cause = true;
    }
  }
  const Clues endings = job.unused(
      {EventKind::node_failure, EventKind::process_unresponsive, EventKind::process_killed, EventKind::process_failed});
  Clues lost = clues_where(endings, [&](const Clue& clue) {
    if (clue.kind() == EventKind::process_killed || clue.kind() == EventKind::process_failed) {
      return !any_stopping_cause && !clue.own.host.empty() && job.precedes_a_failure(clue) &&
             job.is_silent(clue.own.host);
    }
    // A process that gave up on the network is gone too, but that is not why the job failed.
    const std::set<std::string> hosts = hosts_lost(job, clue);
    if (clue.kind() == EventKind::process_unresponsive &&
        std::ranges::any_of(hosts, [&](const std::string& host) { return !job.is_silent(host); })) {
      return false;
    }
    return hosts.empty() ? !any_stopping_cause : !std::ranges::includes(explained, hosts);
  });
  if (lost.empty()) {
    return;
  }
  Cause cause = suspect_cause(FindingCode::node_lost, Scope::node, CauseClass::unknown, Explains::process);
  for (const Clue* clue : lost) {
    cause.hosts.merge(hosts_lost(job, *clue));
  }
  const Clues exceptions =
      clues_where(job.unused({EventKind::traceback, EventKind::unexplained_error}),
                  [&](const Clue& clue) { return cause.hosts.contains(clue.own.host) && !clue.event->from_kernel; });
  cite(job, cause, "cause", exceptions);
  std::ranges::stable_partition(lost,
                                [&](const Clue* clue) { return !hosts_lost(job, *clue).empty(); });  // before headings
  cite(job, cause, exceptions.empty() ? "cause" : "then", lost);
  const std::set<int> tasks = ranks_named(lost);
  const bool only_processes =
      std::ranges::all_of(lost, [](const Clue* clue) { return clue->kind() == EventKind::process_unresponsive; });
  cause.finding.summary =
      only_processes ? fmt::format("{} on {} stopped responding; the other ranks' errors follow from that.",
                                   tasks.empty() ? "A process" : name_numbers("Task", tasks), job.names(cause.hosts))
                     : fmt::format("The job lost {}; errors against it follow from that.", job.names(cause.hosts));
  cause.finding.next_step =
      exceptions.empty()
          ? "Add that host's output and kernel log (`journalctl -k`, with `-b -1` if it restarted) to see why: the "
            "out-of-memory killer and crashes show only there."
          : "Mend the error that it reported. The network needs no test.";
  causes.push_back(std::move(cause));
}

/// RAS lists the commonest count first, and then the ranks that differ from it.
void find_lagging_ranks(Job& job, Causes& causes) {
  const Clues counts = job.unused({EventKind::operation_count});
  if (counts.empty() || any_stopped_the_job(causes)) {
    return;
  }
  std::int64_t usual = 0;
  const Clues behind = clues_where(counts, [&](const Clue& clue) {
    usual = clue.event->ranks.empty() ? clue.event->number : usual;
    // A busy job's ranks are often an operation apart, but not at the same count in two reports.
    return clue.event->number < usual && (job.has_failed() || clue.event->count > 1);
  });
  if (behind.empty()) {
    job.gaps.push_back({"whether the job hangs",
                        "its ranks have launched different numbers of operations, as they may while it runs; append a "
                        "later RAS report to this file: " +
                            job.quote(*counts.back()),
                        true});
    return;
  }
  Cause cause = suspect_cause(FindingCode::straggler, Scope::node, CauseClass::unknown, Explains::timeouts);
  for (const Clue* clue : behind) {
    cause.hosts.insert(peer_end(*clue));
  }
  cause.hosts.erase("");
  cite(job, cause, "cause", behind);
  cause.finding.summary = fmt::format("{} on {} launched fewer operations than the other ranks, which wait.",
                                      name_numbers("Rank", ranks_named(behind)), job.names(cause.hosts));
  cause.finding.next_step =
      "See what holds them up, in their own output, with `py-spy dump`, and in that host's kernel log.";
  causes.push_back(std::move(cause));
}

void find_missing_ranks(Job& job, Causes& causes) {
  const Clues reports = job.unused({EventKind::rank_missing, EventKind::collective_mismatch});
  const std::set<int> ranks = ranks_named(reports);
  if (ranks.empty() || any_stopped_the_job(causes)) {
    return;
  }
  const bool mismatch =
      std::ranges::none_of(reports, [](const Clue* clue) { return clue->kind() == EventKind::rank_missing; });
  Cause cause = suspect_cause(FindingCode::straggler, Scope::node, CauseClass::software, Explains::timeouts);
  for (const int rank : ranks) {
    cause.hosts.insert(job.host_of_rank(rank));
  }
  cause.hosts.erase("");
  cite(job, cause, "cause", clues_where(reports, [](const Clue& clue) { return !clue.event->ranks.empty(); }));
  cause.finding.summary =
      fmt::format("{}{} {}.", name_numbers("Rank", ranks), cause.hosts.empty() ? "" : " on " + job.names(cause.hosts),
                  mismatch ? "called another collective than the other ranks, or with other sizes"
                           : "did not join a collective that the other ranks were waiting in");
  cause.finding.next_step =
      mismatch ? "Find the branch or the input that differs between ranks. The network needs no test."
               : "See what they were doing instead, in their own output or with `py-spy dump`: loading data, saving a "
                 "checkpoint, another branch, or dead. The network needs no test.";
  causes.push_back(std::move(cause));
}

}  // namespace fabric_probe::logs
