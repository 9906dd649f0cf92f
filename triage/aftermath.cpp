#include "triage/aftermath.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::size_t most_wordings_quoted = 3;

/// The last line that shows the job at work.
std::uint64_t last_working_line(const Job& job, std::size_t file) {
  return std::max(job.facts.files[file].last_progress_line, job.facts.files[file].last_init_line);
}

/// Error lines of no known format, and warnings that ended in one. Cancelling a job makes its processes fail, but a
/// requeued job goes on in the same file.
Clues unexplained_errors(Job& job) {
  std::map<std::size_t, std::uint64_t> cancelled_after;  // a line, by file
  for (const Clue* clue : job.unused({EventKind::cancelled})) {
    const Quote& first = clue->event->quote;
    if (const std::uint64_t working = last_working_line(job, first.file); clue->event->last_line > working) {
      cancelled_after.try_emplace(first.file, first.line > working ? first.line : clue->event->last_line);
    }
  }
  return clues_where(job.unused({EventKind::unexplained_error, EventKind::warning}), [&](const Clue& clue) {
    const LogEvent& event = *clue.event;
    const auto cancelled = cancelled_after.find(event.quote.file);
    if (!event.from_kernel && cancelled != cancelled_after.end() && event.quote.line > cancelled->second) {
      return false;
    }
    return event.kind == EventKind::unexplained_error || (event.is_failure && !job.job_went_on(clue));
  });
}

}  // namespace

AftermathStep aftermath_step(const Clue& clue) {
  switch (clue.kind()) {
    case EventKind::registration_failed:
    case EventKind::qp_creation_failed:
    case EventKind::qp_connection_failed:
    case EventKind::no_interface:
    case EventKind::stated_cause:
      return AftermathStep::error;
    case EventKind::completion_error:
      return clue.event->number == status_flushed ? AftermathStep::flush : AftermathStep::network_error;
    case EventKind::connect_failed:
    case EventKind::peer_closed:
    case EventKind::network_error:
      return AftermathStep::network_error;
    case EventKind::timeout:
    case EventKind::gpu_wait_timeout:
    case EventKind::rank_missing:
      return AftermathStep::timeout;
    case EventKind::gpu_program_error:
    case EventKind::job_error:
    case EventKind::allocation_failed:
    case EventKind::shared_memory_full:
    case EventKind::collective_mismatch:
      return AftermathStep::abort;
    case EventKind::node_failure:
    case EventKind::process_killed:
    case EventKind::process_failed:
    case EventKind::process_unresponsive:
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

void cite_wordings(const Job& job, Cause& cause, std::string_view role, const Clues& clues) {
  std::vector<std::string> signatures;
  signatures.reserve(clues.size());
  for (const Clue* clue : clues) {
    signatures.push_back(clue->event->detail);
  }
  auto groups = group_signatures(signatures, job.similarity);
  std::ranges::sort(groups, {}, [](const std::vector<std::size_t>& group) { return std::ranges::min(group); });
  for (std::size_t index = 0; index < std::min(groups.size(), most_wordings_quoted); ++index) {
    Clues alike;
    for (const std::size_t member : groups[index]) {
      alike.push_back(clues[member]);
    }
    cite(job, cause, role, alike, 1);
  }
  if (groups.size() > most_wordings_quoted) {
    cause.finding.evidence.back() +=
        fmt::format(" [and {}]", count_of(groups.size() - most_wordings_quoted, "other wording"));
  }
  for (Clue* clue : clues) {
    clue->used = true;
  }
}

void explain_aftermath(Job& job, Causes& causes) {
  Clues failures =
      clues_where(job.all_unused(), [](const Clue& clue) { return aftermath_step(clue) != AftermathStep::harmless; });
  const Clues errors = unexplained_errors(job);
  const Clues cancelled = job.unused({EventKind::cancelled});
  if (failures.empty() && errors.empty() && cancelled.empty()) {
    failures = job.unused({EventKind::traceback});  // whose exception is cut off, or of no usual name
  }
  const bool only_exits =
      std::ranges::all_of(failures, [](const Clue* clue) { return aftermath_step(*clue) == AftermathStep::exit; });
  // A driver prints many lines about one event.
  const bool only_kernel_errors =
      failures.empty() && std::ranges::all_of(errors, [](const Clue* clue) { return clue->event->from_kernel; });
  // The cause that others are known to have failed against has the best claim to the rest.
  const auto first = std::ranges::max_element(causes, {}, [](const Cause& cause) {
    return std::pair(cause.explains != Explains::nothing,
                     !cause.aftermath.empty() || cause.explains == Explains::timeouts);
  });
  const bool is_explained = first != causes.end() && (first->explains != Explains::nothing || only_kernel_errors);
  if (is_explained) {
    first->aftermath.insert(first->aftermath.end(), failures.begin(), failures.end());
  } else if (only_exits && errors.empty() && !cancelled.empty()) {
    job.gaps.push_back(
        {"why the job was cancelled", "the logs show no failure before " + job.quote(*cancelled.front())});
  } else if (!failures.empty() || !errors.empty()) {
    causes.push_back(unattributed_failure(job, failures, errors));
  }
  for (Cause& cause : causes) {
    cite_steps(job, cause, cause.aftermath);
  }
  if (is_explained) {
    cite_wordings(job, *first, "unexplained", errors);
  }
  const Clues warnings = job.unused({EventKind::warning, EventKind::gpu_memory_full, EventKind::fabric_manager_error});
  if (causes.empty() && !warnings.empty()) {
    job.gaps.push_back(
        {"warnings of no known consequence", "no failure follows them; the first is " + job.quote(*warnings.front())});
  }
}

}  // namespace fabric_probe::logs
