#include <fmt/format.h>

#include <algorithm>

#include "support/text.hpp"
#include "triage/fleet.hpp"
#include "triage/line_text.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

Cause describe_memory_error(const Incident& first, const std::string& where) {
  if (first.lead().kind == EventKind::shared_memory_full) {
    return node_cause(FindingCode::out_of_memory, CauseClass::config, Explains::process,
                      fmt::format("Shared memory (/dev/shm) ran out on {}.", where),
                      "Enlarge /dev/shm (`--shm-size` for Docker, an emptyDir of medium Memory for Kubernetes), or "
                      "remove what earlier jobs left there. The network needs no test.");
  }
  const bool of_gpu = first.lead().kind == EventKind::gpu_memory_full;
  return node_cause(FindingCode::out_of_memory, CauseClass::software, Explains::process,
                    fmt::format("A process ran out of {} memory on {}.", of_gpu ? "GPU" : "host", where),
                    of_gpu
                        ? "Lower the batch size or sequence length, or see what else holds that GPU's memory. The "
                          "network needs no test."
                        : "Raise the job's memory limit, or use fewer data-loader workers. The network needs no test.");
}

std::vector<Incident> incidents_by_kind(const Clues& clues) {
  std::vector<Incident> incidents = incidents_of(clues);
  for (Incident& incident : incidents) {
    incident.kind = std::to_string(static_cast<int>(incident.lead().kind));
  }
  return incidents;
}

/// Trainers and batch-size finders log such errors and go on, so what follows the line decides. Buffered output can
/// put training steps after a traceback, so those clear only an error that nothing shows to have been raised.
bool ended_its_process(const Job& job, const Clue& clue) {
  if (clue.kind() != EventKind::gpu_memory_full) {
    return true;
  }
  const bool exited = job.has_exited(clue.own.host);
  return clue.event->handled ? exited && !job.job_went_on(clue) : exited || !job.job_went_on(clue);
}

/// NCCL says that it could not create a segment whatever the reason, which its warning just before gives.
Clues shared_memory_shortages(Job& job) {
  constexpr std::uint64_t most_lines_after_reason = 4;
  std::map<std::string, const LogEvent*> last_warning;  // by host
  return clues_where(job.all_unused(), [&](const Clue& clue) {
    const LogEvent& event = *clue.event;
    if (event.kind != EventKind::shared_memory_full) {
      if (event.from_nccl && (event.is_failure || event.kind == EventKind::job_error)) {
        last_warning[clue.reporter] = &event;
      }
      return false;
    }
    const auto reason = last_warning.find(clue.reporter);
    return reason == last_warning.end() || reason->second->quote.file != event.quote.file ||
           reason->second->quote.line + most_lines_after_reason < event.quote.line;
  });
}

void find_memory_exhaustion(Job& job, Causes& causes) {
  Clues clues = clues_where(job.unused({EventKind::gpu_memory_full, EventKind::host_memory_full}),
                            [&](const Clue& clue) { return ended_its_process(job, clue); });
  // Libraries report a refusal to lock memory, or to make a queue pair, to their callers in the same words.
  if (clues.empty() && job.unused({EventKind::registration_failed, EventKind::qp_creation_failed}).empty()) {
    clues = clues_where(job.unused({EventKind::allocation_failed}),
                        [&](const Clue& clue) { return !job.follows_a_failure(clue); });
  }
  std::ranges::copy(shared_memory_shortages(job), std::back_inserter(clues));
  std::vector<Incident> incidents = incidents_by_kind(clues);
  take_consequences(incidents, job.unused({EventKind::kernel_lockup, EventKind::hung_task}));
  add_fleet_causes(job, incidents, describe_memory_error, causes);
}

Cause describe_storage_error(const Incident& first, const std::string& where) {
  const LogEvent& lead = first.lead();
  if (lead.kind == EventKind::disk_full) {
    return node_cause(FindingCode::storage_error, CauseClass::config, Explains::process,
                      fmt::format("A file system or a quota was full on {}.", where),
                      "Free space, and check inodes too (`df -i`). The network needs no test.");
  }
  if (lead.kind == EventKind::storage_failed) {
    return node_cause(FindingCode::storage_error, CauseClass::unknown,
                      lead.from_kernel ? Explains::timeouts : Explains::process,
                      fmt::format("A read or write of a file failed on {}.", where),
                      "Check that disk or file server, and the host's kernel log. The compute network needs no test.");
  }
  Cause cause = node_cause(FindingCode::storage_error, CauseClass::unknown, Explains::timeouts,
                           fmt::format("Storage hung on {}: {}.", where, lead.meaning),
                           "Check the file system's servers and this host's mount; the other ranks wait for a process "
                           "that is stuck there. The compute network needs no test.");
  if (!lead.detail.empty()) {
    cause.finding.evidence.push_back("signature: " + printable(lead.detail));
  }
  return cause;
}

void find_storage_errors(Job& job, Causes& causes) {
  std::vector<Incident> incidents =
      incidents_by_kind(job.unused({EventKind::disk_full, EventKind::storage_failed, EventKind::storage_hung}));
  take_consequences(incidents, job.unused({EventKind::hung_task}));
  add_fleet_causes(job, incidents, describe_storage_error, causes);
}

void find_kernel_crashes(Job& job, Causes& causes) {
  std::vector<Incident> incidents;
  for (Clue* clue : job.unused({EventKind::kernel_crash, EventKind::kernel_lockup, EventKind::hung_task})) {
    const std::string what = clue->kind() == EventKind::kernel_crash ? "crashed"
                             : clue->kind() == EventKind::hung_task  ? "blocked a process"
                                                                     : "locked up";
    incidents.push_back({{clue}, what, clue->event->detail});
  }
  add_fleet_causes(
      job, incidents,
      [](const Incident& first, const std::string& where) {
        Cause cause = node_cause(FindingCode::kernel_crash, CauseClass::software,
                                 first.lead().kind == EventKind::hung_task ? Explains::timeouts : Explains::ports,
                                 fmt::format("The kernel {} on {}.", first.kind, where),
                                 "Keep the crash dump or console log, and look up the top of the trace in the release "
                                 "notes of the kernel and the driver.");
        cause.finding.evidence.push_back("signature: " + printable(first.signature));
        return cause;
      },
      causes);
}

bool is_shortage(const Clue& clue) {
  const std::string& reason = clue.event->detail;
  return reason.empty() || has(reason, "allocate memory") || has(reason, "No space") || has(reason, "temporarily");
}

void find_exhausted_limits(Job& job, Causes& causes) {
  Clues locked = clues_where(job.unused({EventKind::registration_failed}), is_shortage);
  const Clues warnings = job.unused({EventKind::memlock_limit});
  std::set<std::string> limited = hosts_of(locked);
  limited.merge(hosts_of(warnings));
  const bool any_host_limited = std::ranges::any_of(warnings, [](const Clue* clue) { return clue->own.host.empty(); });
  // A queue pair's buffers are locked memory too.
  for (Clue* clue : clues_where(job.unused({EventKind::qp_creation_failed}), is_shortage)) {
    locked.insert(locked.end(), any_host_limited || limited.contains(clue->own.host) ? 1 : 0, clue);
  }
  add_fleet_causes(
      job, incidents_of(locked),
      [&](const Incident&, const std::string& where) {
        Cause cause = node_cause(FindingCode::memlock, CauseClass::config, Explains::process,
                                 fmt::format("Memory could not be locked for RDMA on {}.", where),
                                 "Make `ulimit -l` print unlimited inside the job: set LimitMEMLOCK=infinity for "
                                 "slurmd or the container runtime, or give the pod IPC_LOCK.");
        cite(job, cause, "limit", warnings, 1);
        return cause;
      },
      causes);
  add_fleet_causes(
      job, incidents_of(clues_where(job.unused({EventKind::qp_creation_failed}), is_shortage)),
      [](const Incident&, const std::string& where) {
        return node_cause(FindingCode::qp_exhausted, CauseClass::config, Explains::process,
                          fmt::format("Queue pairs could not be created on {}.", where),
                          "Compare `rdma resource` with max_qp in `ibv_devinfo -v`, and lower "
                          "NCCL_IB_QPS_PER_CONNECTION or the number of communicators. "
                          "A low `ulimit -l` inside the job fails the same way.");
      },
      causes);
  const auto bad_address = [](const Clue& clue) { return has(clue.event->detail, "Bad address"); };
  add_fleet_causes(
      job, incidents_of(clues_where(job.unused({EventKind::registration_failed}), bad_address)),
      [](const Incident&, const std::string& where) {
        return node_cause(
            FindingCode::gpudirect_unavailable, CauseClass::config, Explains::process,
            fmt::format("The adapter refused to register a buffer on {}, as it does for GPU memory without GPUDirect.",
                        where),
            "Check that nvidia_peermem is loaded or that dma-buf works. NCCL_NET_GDR_LEVEL=LOC avoids it at a cost in "
            "speed.");
      },
      causes);
}

}  // namespace

void find_host_errors(Job& job, Causes& causes) {
  find_memory_exhaustion(job, causes);
  find_storage_errors(job, causes);
  find_kernel_crashes(job, causes);
  find_exhausted_limits(job, causes);
}

void find_caught_memory_errors(Job& job, Causes& causes) {
  if (any_stopped_the_job(causes) || !job.has_failed()) {
    return;
  }
  const Clues last_words =
      clues_where(job.unused({EventKind::gpu_memory_full}), [&](const Clue& clue) { return !job.job_went_on(clue); });
  add_fleet_causes(
      job, incidents_of(last_words),
      [](const Incident& first, const std::string& where) {
        Cause cause = describe_memory_error(first, where);
        cause.finding.summary +=
            " The program caught the error, but took no step after it: a rank that skips a batch "
            "leaves the others waiting.";
        return cause;
      },
      causes);
}

}  // namespace fabric_probe::logs
