#include <fmt/core.h>

#include <algorithm>

#include "support/text.hpp"
#include "triage/common_ends.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

constexpr int status_local_protection = 4;
constexpr std::size_t most_kinds_of_warning = 3;

/// In the order in which they follow a cause.
enum class AftermathStep { error, network_error, flush, timeout, abort, exit, harmless };

AftermathStep aftermath_step(const Clue& clue) {
  switch (clue.sign()) {
    case Sign::registration_failed:
    case Sign::qp_creation_failed:
    case Sign::qp_connection_failed:
    case Sign::no_interface:
      return AftermathStep::error;
    case Sign::completion_error:
      return clue.event->number == status_flushed ? AftermathStep::flush : AftermathStep::network_error;
    case Sign::connect_failed:
    case Sign::peer_closed:
      return AftermathStep::network_error;
    case Sign::timeout:
      return AftermathStep::timeout;
    case Sign::gpu_program_error:
    case Sign::job_error:
      return AftermathStep::abort;
    case Sign::node_failure:
    case Sign::process_killed:
    case Sign::process_failed:
      return AftermathStep::exit;
    default:
      return AftermathStep::harmless;
  }
}

void cite_steps(const Job& job, Cause& cause, const Clues& clues) {
  std::map<AftermathStep, Clues> of_step;
  for (Clue* clue : clues) {
    of_step[aftermath_step(*clue)].push_back(clue);
  }
  for (const auto& [step, members] : of_step) {
    cite(job, cause, cause.finding.evidence.empty() ? "first" : "then", members,
         step <= AftermathStep::network_error ? 2 : 1);
  }
}

std::string name_ranks(const std::set<int>& ranks) {
  std::vector<std::string> numbers;
  numbers.reserve(ranks.size());
  for (const int rank : ranks) {
    numbers.push_back(std::to_string(rank));
  }
  return fmt::format("rank{} {}", ranks.size() == 1 ? "" : "s", list_some(numbers, 8));
}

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
                    name_ranks(first_ranks), printable(first.second), first.first, name_ranks(last_ranks),
                    printable(last.second), last.first));
  }
  std::set<int> absent;
  std::set<std::string> hosts;
  constexpr int most_ranks_listed = 1 << 17;
  const int size =
      reported.empty() ? 0 : std::min(most_ranks_listed, std::max(job.facts.job_size, *reported.rbegin() + 1));
  for (int rank = 0; rank < size; ++rank) {
    if (!reported.contains(rank)) {
      absent.insert(rank);
      const auto place = job.facts.ranks.find(rank);
      hosts.insert(place == job.facts.ranks.end() ? "" : place->second.host);
    }
  }
  hosts.erase("");
  // The first time-out often ends the job before most ranks have reached theirs.
  if (absent.empty() || absent.size() > reported.size()) {
    return {};
  }
  finding.evidence.push_back(fmt::format("{} of {} ranks timed out; {}{} did not, and may be what they waited for",
                                         reported.size(), size, name_ranks(absent),
                                         hosts.empty() ? "" : " on " + job.names(hosts)));
  return hosts;
}

void cite_warnings(Job& job, Cause& cause) {
  const Clues warnings = job.unused({Sign::other_warning, Sign::traceback, Sign::memlock_limit});
  std::vector<std::string> signatures;
  signatures.reserve(warnings.size());
  for (const Clue* clue : warnings) {
    signatures.push_back(clue->event->detail);
  }
  const auto groups = group_signatures(signatures, job.similarity);
  for (std::size_t index = 0; index < std::min(groups.size(), most_kinds_of_warning); ++index) {
    Clues alike;
    for (const std::size_t member : groups[index]) {
      alike.push_back(warnings[member]);
    }
    cite(job, cause, "perhaps related", alike, 1);
  }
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

Cause unattributed_failure(Job& job, const Clues& clues) {
  Cause cause = suspect_cause(FindingCode::unattributed, Scope::fabric, CauseClass::unknown, Reach::timeouts);
  const Clues timeouts = clues_where(clues, [](const Clue& clue) { return clue.sign() == Sign::timeout; });
  cite_steps(job, cause, clues);
  std::set<std::string> suspects = add_absent_ranks(job, timeouts, cause.finding);
  if (suspects.empty() && job.has_failed() && !job.silent_hosts().empty() &&
      job.silent_hosts().size() < hosts_of(clues).size()) {
    suspects = job.silent_hosts();
    cause.finding.evidence.push_back(job.names(suspects) + " wrote no error");
  }
  Clues closed = clues_where(clues, [](const Clue& clue) { return clue.sign() == Sign::peer_closed; });
  if (const auto ends = take_common_ends(closed); ends.size() == 1) {
    cause.finding.evidence.push_back(job.names({ends.front().end}) +
                                     " closed its connections first, as a process does when it ends");
  }
  cite_warnings(job, cause);
  cause.finding.summary =
      timeouts.empty()
          ? "The job failed, and the logs do not show why."
          : "The job timed out, and the logs do not show why. A time-out names the ranks that waited, not the cause.";
  cause.finding.next_step = what_to_collect(job, suspects);
  if (std::ranges::any_of(clues, [](const Clue* clue) {
        return clue->sign() == Sign::completion_error && clue->event->number == status_local_protection;
      })) {
    cause.finding.next_step.insert(
        0,
        "Completion status 4 with GPU memory often means ACS or the IOMMU: run `fabric-probe local` as root there. ");
  }
  cause.needs_probe = job.has_failed();
  for (const std::string& host : suspects) {
    cause.worth_probing.insert({host, ""});
  }
  return cause;
}

}  // namespace

void explain_aftermath(Job& job, Causes& causes) {
  Clues rest =
      clues_where(job.all_unused(), [](const Clue& clue) { return aftermath_step(clue) != AftermathStep::harmless; });
  // PyTorch puts the rank only before an exception that nothing caught.
  if (rest.empty()) {
    rest = clues_where(job.unused({Sign::traceback}), [](const Clue& clue) { return clue.event->rank.has_value(); });
  }
  const bool only_exits =
      std::ranges::all_of(rest, [](const Clue* clue) { return aftermath_step(*clue) == AftermathStep::exit; });
  const Clues cancelled = job.unused({Sign::cancelled});
  // The cause that others are known to have failed against has the best claim to the rest.
  const auto first = std::ranges::max_element(causes, {}, [](const Cause& cause) {
    return std::pair(cause.reach != Reach::nothing, !cause.aftermath.empty() || cause.reach == Reach::timeouts);
  });
  if (first != causes.end() && first->reach != Reach::nothing) {
    first->aftermath.insert(first->aftermath.end(), rest.begin(), rest.end());
  } else if (only_exits && !cancelled.empty()) {
    job.gaps.push_back(
        {"why the job was cancelled", "the logs show no failure before " + job.quote(*cancelled.front())});
  } else if (!rest.empty()) {
    causes.push_back(unattributed_failure(job, rest));
  }
  for (Cause& cause : causes) {
    cite_steps(job, cause, cause.aftermath);
  }
  if (const Clues warnings = job.unused({Sign::other_warning}); causes.empty() && !warnings.empty()) {
    job.gaps.push_back(
        {"warnings of no known consequence", "no failure follows them; the first is " + job.quote(*warnings.front())});
  }
}

}  // namespace fabric_probe::logs
