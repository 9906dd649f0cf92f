#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"
#include "triage/aftermath.hpp"
#include "triage/common_ends.hpp"
#include "triage/error_words.hpp"
#include "triage/formats/fields.hpp"

namespace fabric_probe::logs {
namespace {

constexpr int most_ranks_listed = 1 << 17;
constexpr int gpus_of_a_deepep_node = 8;

/// The ranks that did not time out may be what the others waited for. Returns their hosts.
std::set<std::string> add_absent_ranks(const Job& job, const Clues& timeouts, Finding& finding) {
  std::set<int> reported;
  std::map<std::pair<std::int64_t, std::string>, std::set<int>> ranks_in_collective;
  for (const Clue* clue : clues_where(timeouts, [](const Clue& one) { return one.event->rank.has_value(); })) {
    if (reported.insert(*clue->event->rank).second && !clue->event->detail.empty()) {
      ranks_in_collective[{clue->event->number, clue->event->detail}].insert(*clue->event->rank);
    }
  }
  if (ranks_in_collective.size() > 1) {
    const auto& [first, first_ranks] = *ranks_in_collective.begin();
    const auto& [last, last_ranks] = *ranks_in_collective.rbegin();
    finding.evidence.push_back(
        fmt::format("The ranks were not all in one collective: {} in {} {}, but {} in {} {}. Within one process group, "
                    "that is a bug in the program",
                    name_numbers("rank", first_ranks), printable(first.second), first.first,
                    name_numbers("rank", last_ranks), printable(last.second), last.first));
  }
  std::set<int> absent;
  std::set<std::string> hosts;
  const int size =
      reported.empty() ? 0 : std::min(most_ranks_listed, std::max(job.facts.job_size, *reported.rbegin() + 1));
  for (int rank = 0; rank < size; ++rank) {
    if (!reported.contains(rank)) {
      absent.insert(rank);
      hosts.insert(job.host_of_rank(rank));
    }
  }
  hosts.erase("");
  // The first time-out often ends the job before most ranks have reached theirs.
  if (absent.empty() || absent.size() > reported.size()) {
    return {};
  }
  finding.evidence.push_back(fmt::format("{} of {} ranks timed out; {}{} did not, and may be what they waited for",
                                         reported.size(), size, name_numbers("rank", absent),
                                         hosts.empty() ? "" : " on " + job.names(hosts)));
  return hosts;
}

std::string what_to_collect(const Job& job, const std::set<std::string>& suspects) {
  const auto any_host = [&](const auto& shows) {
    return std::ranges::any_of(job.facts.hosts, [&](const auto& host) { return shows(host.second); });
  };
  std::string advice = fmt::format(
      "Add the kernel log of {} (`journalctl -k`), which shows GPU errors, link flaps and the out-of-memory killer, "
      "and the output of any rank that is missing.",
      job.names(suspects, "every host"));
  if (!any_host([](const HostFacts& host) { return host.ports_line.has_value(); })) {
    advice += " Rerun with NCCL_DEBUG=INFO, so that NCCL names its peers and adapters.";
  }
  return advice +
         " TORCH_NCCL_TRACE_BUFFER_SIZE=2000 with TORCH_NCCL_DUMP_ON_TIMEOUT=1 records which rank did not join a "
         "collective.";
}

/// DeepEP's kernels say which node they waited for. Returns its host, where they all name one.
std::set<std::string> add_awaited_node(const Job& job, const Clues& clues, Finding& finding) {
  std::set<int> nodes;
  for (const Clue* clue :
       clues_where(clues, [](const Clue& one) { return one.kind() == EventKind::gpu_wait_timeout; })) {
    nodes.insert(clue->event->ranks.begin(), clue->event->ranks.end());
  }
  if (nodes.size() != 1 || *nodes.begin() > most_ranks_listed) {
    return {};
  }
  const std::string host = job.host_of_rank(*nodes.begin() * gpus_of_a_deepep_node);
  finding.evidence.push_back(
      fmt::format("Every DeepEP kernel that names a node waited for RDMA rank {}{}", *nodes.begin(),
                  host.empty() ? "" : ", which is " + job.names({host}) + " if the expert group is the whole job"));
  return host.empty() ? std::set<std::string>() : std::set{host};
}

bool is_network_step(const Clue& clue) {
  const AftermathStep step = aftermath_step(clue);
  if (clue.kind() == EventKind::completion_error) {  // the other statuses are errors of the program or of its memory
    return clue.event->number == status_retries_exceeded || clue.event->number == status_flushed;
  }
  return step == AftermathStep::network_error || step == AftermathStep::timeout ||
         (step == AftermathStep::error && clue.kind() != EventKind::stated_cause);
}

bool may_be_of_the_network(const Clue& clue) {
  if (clue.kind() == EventKind::completion_error || is_network_step(clue)) {
    return is_network_step(clue);
  }
  return mentions_network(clue.event->message);
}

/// PyTorch's "Last error", else the first NCCL warning that the job did not outlive and that no time-out preceded.
Clue* stated_cause_among(Job& job) {
  const Clues clues = job.all_unused();
  if (const auto stated = std::ranges::find_if(clues, [](const Clue* clue) { return clue->event->stated; });
      stated != clues.end()) {
    return *stated;
  }
  const auto first = std::ranges::find_if(clues, [&](const Clue* clue) {
    return clue->event->from_nccl && !job.follows_a_failure(*clue) &&
           (clue->kind() == EventKind::warning ? clue->event->is_failure && !job.job_went_on(*clue)
                                               : aftermath_step(*clue) != AftermathStep::harmless);
  });
  return first != clues.end() ? *first : nullptr;
}

void explain_completion_statuses(const Clues& failures, Finding& finding) {
  std::set<std::int64_t> statuses;
  for (const Clue* clue :
       clues_where(failures, [](const Clue& one) { return one.kind() == EventKind::completion_error; })) {
    statuses.insert(clue->event->number);
  }
  for (const std::int64_t status : statuses) {
    if (status != status_flushed && !completion_status_text(status).empty()) {
      finding.evidence.push_back(fmt::format("Completion status {} means: {}", status, completion_status_text(status)));
    }
  }
  if (statuses.contains(status_local_protection)) {
    finding.next_step.insert(
        0,
        "Completion status 4 means a buffer that is not registered, or ACS or the IOMMU in the way of GPU memory: "
        "run `fabric-probe local` as root there. ");
  }
}

std::set<std::string> add_suspects(const Job& job, const Clues& failures, Finding& finding) {
  const Clues timeouts = clues_where(failures, [](const Clue& clue) { return clue.kind() == EventKind::timeout; });
  std::set<std::string> suspects = add_absent_ranks(job, timeouts, finding);
  suspects.merge(add_awaited_node(job, failures, finding));
  if (suspects.empty() && job.has_failed() && !job.silent_hosts().empty() &&
      job.silent_hosts().size() < hosts_of(failures).size()) {
    suspects = job.silent_hosts();
    finding.evidence.push_back(job.names(suspects) + " wrote no error");
  }
  Clues closed = clues_where(failures, [](const Clue& clue) { return clue.kind() == EventKind::peer_closed; });
  if (const auto ends = take_common_ends(closed); ends.size() == 1) {
    finding.evidence.push_back(job.names({ends.front().end}) +
                               " closed its connections first, as a process does when it ends");
  }
  return suspects;
}

Clues not_yet_quoted(const Clues& clues) {
  return clues_where(clues, [](const Clue& clue) { return !clue.used; });
}

}  // namespace

Cause unattributed_failure(Job& job, const Clues& failures, const Clues& errors) {
  Cause cause = suspect_cause(FindingCode::unattributed, Scope::fabric, CauseClass::unknown, Explains::timeouts);
  Finding& finding = cause.finding;
  Clue* const stated = stated_cause_among(job);
  if (stated != nullptr) {
    cite(job, cause, stated->event->stated ? "stated cause" : "first NCCL warning", {stated});
  }
  const Clues earlier =
      clues_where(not_yet_quoted(errors), [&](const Clue& clue) { return !job.follows_a_failure(clue); });
  cite_wordings(job, cause, "unexplained", earlier);
  cite_steps(job, cause, not_yet_quoted(failures));
  cite_wordings(job, cause, "unexplained", not_yet_quoted(errors));
  const std::set<std::string> suspects = add_suspects(job, failures, finding);
  cite_wordings(job, cause, "perhaps related",
                job.unused({EventKind::warning, EventKind::memlock_limit, EventKind::gpu_memory_full}));

  // An exception that ended a rank explains the others' time-outs; any other error may be beside the point.
  const auto raised = std::ranges::find_if(
      earlier, [&](const Clue* clue) { return clue->event->rank && job.has_exited(clue->own.host); });
  const Clue* const lead = stated != nullptr ? stated : raised != earlier.end() ? *raised : nullptr;
  const auto of_network = [](const Clue* clue) { return may_be_of_the_network(*clue); };
  cause.needs_probe = lead != nullptr
                          ? may_be_of_the_network(*lead)
                          : std::ranges::any_of(failures, [](const Clue* clue) { return is_network_step(*clue); }) ||
                                std::ranges::any_of(errors, of_network);
  const bool timed_out =
      std::ranges::any_of(failures, [](const Clue* clue) { return aftermath_step(*clue) == AftermathStep::timeout; });
  if (lead != nullptr) {
    finding.summary =
        fmt::format("The job failed with an error that no rule explains: {}", printable(lead->event->message));
  } else if (timed_out) {
    finding.summary =
        "The job timed out, and the logs do not show why. A time-out names the ranks that waited, not the cause.";
  } else {
    finding.summary = errors.empty()
                          ? "The job failed, and the logs do not show why."
                          : fmt::format("{} an error that no rule explains: {}",
                                        failures.empty() ? "The logs hold" : "The job failed, and the logs hold",
                                        printable(errors.front()->event->message));
  }
  const bool has_lead = lead != nullptr || (!errors.empty() && !timed_out);
  finding.next_step = !has_lead           ? what_to_collect(job, suspects)
                      : cause.needs_probe ? "Start from that error."
                                          : "Start from that error. Nothing in the logs points at the network.";
  explain_completion_statuses(failures, finding);
  for (const std::string& host : suspects) {
    cause.worth_probing.insert({host, ""});
  }
  return cause;
}

}  // namespace fabric_probe::logs
