#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"
#include "triage/fleet.hpp"
#include "triage/line_text.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

// One or two corrected errors happen on sound links.
constexpr std::uint64_t fewest_corrected_pcie_errors = 3;

enum class XidKind { hardware, program, advisory, cleanup };  // from the most telling

struct XidMeaning {
  int number = 0;
  XidKind kind = XidKind::hardware;
  std::string_view text;
};

constexpr auto xid_meanings = std::to_array<XidMeaning>({
    {13, XidKind::program, "an exception in a kernel"},
    {31, XidKind::program, "a memory page fault"},
    {43, XidKind::program, "a program's fault stopped its channel"},
    {45, XidKind::cleanup, "clean-up after a process ended"},
    {48, XidKind::hardware, "a double-bit ECC error"},
    {63, XidKind::advisory, "a memory row awaits remapping"},
    {64, XidKind::hardware, "a memory row could not be remapped"},
    {74, XidKind::hardware, "an NVLink error"},
    {79, XidKind::hardware, "it fell off the bus"},
    {92, XidKind::advisory, "many single-bit ECC errors"},
    {94, XidKind::hardware, "a contained memory error"},
    {95, XidKind::hardware, "an uncontained memory error"},
    {109, XidKind::hardware, "a context switch timed out"},
    {119, XidKind::hardware, "its GSP stopped answering"},
    {120, XidKind::hardware, "a GSP error"},
    {154, XidKind::advisory, "it needs a recovery action"},
});

XidMeaning gpu_error_meaning(const LogEvent& event) {
  if (event.sign != Sign::xid) {
    return event.sign == Sign::gpu_program_error ? XidMeaning{0, XidKind::program, "a CUDA kernel failed"}
                                                 : XidMeaning{0, XidKind::hardware, "a memory, NVLink or bus error"};
  }
  if (event.detail == "nonfatal") {
    return {static_cast<int>(event.number), XidKind::advisory, "an error that the driver calls non-fatal"};
  }
  const auto* const known = std::ranges::find(xid_meanings, event.number, &XidMeaning::number);
  return known != xid_meanings.end()
             ? *known
             : XidMeaning{static_cast<int>(event.number), XidKind::hardware, "see NVIDIA's Xid catalogue"};
}

Cause node_cause(FindingCode code, CauseClass cause_class, Reach reach, std::string summary, std::string next_step) {
  Cause cause = suspect_cause(code, Scope::node, cause_class, reach);
  cause.finding.summary = std::move(summary);
  cause.finding.next_step = std::move(next_step);
  return cause;
}

void find_pcie_errors(Job& job, Causes& causes) {
  const auto describe = [](const Incident& first, const std::string& where) {
    const bool corrected = first.lead().sign == Sign::pcie_corrected;
    Cause cause = node_cause(
        FindingCode::pcie_errors, CauseClass::hardware, corrected ? Reach::nothing : Reach::ports,
        fmt::format("The kernel reported {} PCIe errors on {}.", corrected ? "corrected" : "uncorrected", where),
        "See which card is behind that address (`lspci -tv`), and reseat it and its riser if the errors go on under "
        "load.");
    cause.needs_probe = true;
    return cause;
  };
  std::vector<Incident> uncorrected = incidents_of(job.unused({Sign::pcie_uncorrected}));
  take_consequences(uncorrected,
                    clues_where(job.unused({Sign::xid, Sign::gpu_hardware_error, Sign::adapter_failed, Sign::port_down,
                                            Sign::pcie_corrected}),
                                [](const Clue& clue) { return clue.sign() != Sign::xid || clue.event->number == 79; }));
  add_fleet_causes(job, uncorrected, describe, causes);

  std::vector<Incident> corrected = incidents_of(job.unused({Sign::pcie_corrected}));
  Clues few;
  std::erase_if(corrected, [&](const Incident& incident) {
    std::array<std::uint64_t, 2> of_wording{};  // the root port and the device each report the same error
    for (const Clue* clue : incident.clues) {
      of_wording.at(clue->event->number) += clue->event->count;
    }
    const bool is_few = std::ranges::max(of_wording) < fewest_corrected_pcie_errors;
    few.insert(few.end(), is_few ? 1 : 0, incident.clues.front());
    return is_few;
  });
  if (!few.empty()) {
    job.gaps.push_back({"corrected PCIe errors on " + job.names(hosts_of(few)),
                        "too few to judge; the first is " + job.quote(*few.front())});
  }
  add_fleet_causes(job, corrected, describe, causes);
}

void find_adapter_failures(Job& job, Causes& causes) {
  std::vector<Incident> incidents = incidents_of(job.unused({Sign::adapter_failed}));
  take_consequences(incidents, job.unused({Sign::port_down}));
  add_fleet_causes(
      job, incidents,
      [](const Incident&, const std::string& where) {
        Cause cause = node_cause(FindingCode::down, CauseClass::hardware, Reach::ports,
                                 fmt::format("An adapter's firmware failed on {}.", where),
                                 "Keep the driver's health lines for the vendor, and power-cycle the host.");
        cause.needs_probe = true;
        return cause;
      },
      causes);
}

Cause describe_gpu_error(const Incident& first, const std::string& where) {
  const XidMeaning meaning = gpu_error_meaning(first.lead());
  const std::string summary =
      fmt::format("A GPU failed on {}: {}{}.", where, meaning.number > 0 ? fmt::format("Xid {}, ", meaning.number) : "",
                  meaning.text);
  if (meaning.kind == XidKind::program) {
    return node_cause(FindingCode::gpu_error, CauseClass::software, Reach::process, summary,
                      "This is usually the program's fault: rerun with CUDA_LAUNCH_BLOCKING=1 or compute-sanitizer. "
                      "Suspect the GPU only if it is the same one each time.");
  }
  return node_cause(FindingCode::gpu_error, CauseClass::hardware,
                    meaning.kind == XidKind::advisory ? Reach::nothing : Reach::process, summary,
                    "Keep jobs off that host, save `nvidia-bug-report.sh`, reset the GPU and run `dcgmi diag -r 3`. "
                    "The network needs no test.");
}

void find_gpu_errors(Job& job, Causes& causes) {
  // Aborting a communicator makes the kernels of other ranks fail.
  Clues clues =
      clues_where(job.unused({Sign::xid, Sign::gpu_hardware_error, Sign::gpu_program_error}), [&](const Clue& clue) {
        return gpu_error_meaning(*clue.event).kind != XidKind::cleanup &&
               (clue.sign() != Sign::gpu_program_error || !job.follows_a_failure(clue));
      });
  std::ranges::stable_sort(clues, {}, [&](const Clue* clue) {
    return std::tuple(!job.why_unrelated(*clue).empty(), gpu_error_meaning(*clue->event).kind, clue->sign());
  });
  std::vector<Incident> incidents = incidents_of(clues);
  for (Incident& incident : incidents) {
    const XidMeaning meaning = gpu_error_meaning(incident.lead());
    incident.kind = fmt::format("{} {}", static_cast<int>(meaning.kind), meaning.number);
  }
  // What CUDA tells a rank of unknown place is the driver's error seen from above.
  if (!incidents.empty() && incidents.front().lead().sign == Sign::xid &&
      gpu_error_meaning(incidents.front().lead()).kind != XidKind::advisory) {
    Clues& seen_from_above = incidents.front().consequences;
    const auto unplaced = std::stable_partition(incidents.begin() + 1, incidents.end(), [](const Incident& incident) {
      return !incident.host().empty() || incident.lead().sign == Sign::xid;
    });
    for (const Incident& incident : std::ranges::subrange(unplaced, incidents.end())) {
      seen_from_above.insert(seen_from_above.end(), incident.clues.begin(), incident.clues.end());
    }
    incidents.erase(unplaced, incidents.end());
  }
  take_consequences(incidents, job.unused({Sign::kernel_lockup}));
  add_fleet_causes(job, incidents, describe_gpu_error, causes);
}

void find_memory_exhaustion(Job& job, Causes& causes) {
  std::vector<Incident> incidents = incidents_of(job.unused({Sign::gpu_memory_full, Sign::host_memory_full}));
  for (Incident& incident : incidents) {
    incident.kind = incident.lead().sign == Sign::gpu_memory_full ? "GPU" : "host";
  }
  take_consequences(incidents, job.unused({Sign::kernel_lockup}));
  add_fleet_causes(
      job, incidents,
      [](const Incident& first, const std::string& where) {
        return node_cause(
            FindingCode::out_of_memory, CauseClass::software, Reach::process,
            fmt::format("A process ran out of {} memory on {}.", first.kind, where),
            first.kind == "GPU"
                ? "Lower the batch size or sequence length, or see what else holds that GPU's memory. The network "
                  "needs no test."
                : "Raise the job's memory limit, or use fewer data-loader workers. The network needs no test.");
      },
      causes);
}

void find_kernel_crashes(Job& job, Causes& causes) {
  std::vector<Incident> incidents;
  for (Clue* clue : job.unused({Sign::kernel_crash, Sign::kernel_lockup})) {
    incidents.push_back({{clue}, clue->sign() == Sign::kernel_crash ? "crashed" : "locked up", clue->event->detail});
  }
  add_fleet_causes(
      job, incidents,
      [](const Incident& first, const std::string& where) {
        Cause cause = node_cause(FindingCode::kernel_crash, CauseClass::software, Reach::ports,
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
  Clues locked = clues_where(job.unused({Sign::registration_failed}), is_shortage);
  const Clues warnings = job.unused({Sign::memlock_limit});
  std::set<std::string> limited = hosts_of(locked);
  limited.merge(hosts_of(warnings));
  const bool any_host_limited = std::ranges::any_of(warnings, [](const Clue* clue) { return clue->own.host.empty(); });
  // A queue pair's buffers are locked memory too.
  for (Clue* clue : clues_where(job.unused({Sign::qp_creation_failed}), is_shortage)) {
    locked.insert(locked.end(), any_host_limited || limited.contains(clue->own.host) ? 1 : 0, clue);
  }
  add_fleet_causes(
      job, incidents_of(locked),
      [&](const Incident&, const std::string& where) {
        Cause cause = node_cause(FindingCode::memlock, CauseClass::config, Reach::process,
                                 fmt::format("Memory could not be locked for RDMA on {}.", where),
                                 "Make `ulimit -l` print unlimited inside the job: set LimitMEMLOCK=infinity for "
                                 "slurmd or the container runtime, or give the pod IPC_LOCK.");
        cite(job, cause, "limit", warnings, 1);
        return cause;
      },
      causes);
  add_fleet_causes(
      job, incidents_of(clues_where(job.unused({Sign::qp_creation_failed}), is_shortage)),
      [](const Incident&, const std::string& where) {
        return node_cause(FindingCode::qp_exhausted, CauseClass::config, Reach::process,
                          fmt::format("Queue pairs could not be created on {}.", where),
                          "Compare `rdma resource` with max_qp in `ibv_devinfo -v`, and lower "
                          "NCCL_IB_QPS_PER_CONNECTION or the number of communicators. "
                          "A low `ulimit -l` inside the job fails the same way.");
      },
      causes);
  const auto bad_address = [](const Clue& clue) { return has(clue.event->detail, "Bad address"); };
  add_fleet_causes(
      job, incidents_of(clues_where(job.unused({Sign::registration_failed}), bad_address)),
      [](const Incident&, const std::string& where) {
        return node_cause(
            FindingCode::gpudirect_unavailable, CauseClass::config, Reach::process,
            fmt::format("The adapter refused to register a buffer on {}, as it does for GPU memory without GPUDirect.",
                        where),
            "Check that nvidia_peermem is loaded or that dma-buf works. NCCL_NET_GDR_LEVEL=LOC avoids it at a cost in "
            "speed.");
      },
      causes);
}

}  // namespace

void find_node_causes(Job& job, Causes& causes) {
  find_pcie_errors(job, causes);
  find_adapter_failures(job, causes);
  find_gpu_errors(job, causes);
  find_memory_exhaustion(job, causes);
  find_kernel_crashes(job, causes);
  find_exhausted_limits(job, causes);
}

}  // namespace fabric_probe::logs
