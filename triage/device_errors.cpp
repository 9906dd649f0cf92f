#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/text.hpp"
#include "triage/fleet.hpp"
#include "triage/line_text.hpp"
#include "triage/stages.hpp"

namespace fabric_probe::logs {
namespace {

// One or two corrected errors happen on healthy links.
constexpr std::uint64_t fewest_corrected_pcie_errors = 3;

enum class XidKind { hardware, program, advisory, cleanup };  // from the most serious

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
  if (event.kind != EventKind::xid) {
    return event.kind == EventKind::gpu_program_error
               ? XidMeaning{0, XidKind::program, event.meaning.empty() ? "a kernel failed" : event.meaning}
               : XidMeaning{0, XidKind::hardware, event.meaning};
  }
  if (event.detail == "nonfatal") {
    return {static_cast<int>(event.number), XidKind::advisory, "an error that the driver calls non-fatal"};
  }
  const auto* const known = std::ranges::find(xid_meanings, event.number, &XidMeaning::number);
  return known != xid_meanings.end()
             ? *known
             : XidMeaning{static_cast<int>(event.number), XidKind::hardware, "see NVIDIA's Xid catalogue"};
}

void find_pcie_errors(Job& job, Causes& causes) {
  const auto describe = [](const Incident& first, const std::string& where) {
    const bool corrected = first.lead().kind == EventKind::pcie_corrected;
    Cause cause = node_cause(
        FindingCode::pcie_errors, CauseClass::hardware, corrected ? Explains::nothing : Explains::ports,
        fmt::format("The kernel reported {} PCIe errors on {}.", corrected ? "corrected" : "uncorrected", where),
        "See which card is behind that address (`lspci -tv`), and reseat it and its riser if the errors go on under "
        "load.");
    cause.needs_probe = true;
    return cause;
  };
  std::vector<Incident> uncorrected = incidents_of(job.unused({EventKind::pcie_uncorrected}));
  take_consequences(
      uncorrected,
      clues_where(job.unused({EventKind::xid, EventKind::gpu_hardware_error, EventKind::adapter_failed,
                              EventKind::port_down, EventKind::pcie_corrected}),
                  [](const Clue& clue) { return clue.kind() != EventKind::xid || clue.event->number == 79; }));
  add_fleet_causes(job, uncorrected, describe, causes);

  std::vector<Incident> corrected = incidents_of(job.unused({EventKind::pcie_corrected}));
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
  std::vector<Incident> incidents = incidents_of(job.unused({EventKind::adapter_failed}));
  take_consequences(incidents, job.unused({EventKind::port_down, EventKind::hung_task}));
  add_fleet_causes(
      job, incidents,
      [](const Incident&, const std::string& where) {
        Cause cause =
            node_cause(FindingCode::down, CauseClass::hardware, Explains::ports,
                       fmt::format("An adapter reported a fatal error on {}.", where),
                       "Keep the driver's health lines from the kernel log for the vendor, and power-cycle the host.");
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
    return node_cause(
        FindingCode::gpu_error, CauseClass::software, Explains::process, summary,
        "This is usually the program's fault: rerun with CUDA_LAUNCH_BLOCKING=1 (on AMD, AMD_SERIALIZE_KERNEL=3). "
        "Suspect the GPU only if it is the same one each time.");
  }
  return node_cause(FindingCode::gpu_error, CauseClass::hardware,
                    meaning.kind == XidKind::advisory ? Explains::nothing : Explains::process, summary,
                    "Keep jobs off that host, save `nvidia-bug-report.sh`, reset the GPU and run `dcgmi diag -r 3`; on "
                    "AMD, read `amd-smi metric --ecc`. "
                    "The network needs no test.");
}

void find_gpu_errors(Job& job, Causes& causes) {
  // Aborting a communicator makes the kernels of other ranks fail, and a kernel that gives up waiting traps.
  const bool any_trap = !job.unused({EventKind::gpu_wait_timeout}).empty();
  // A program that does not check an allocation goes on to use it.
  std::map<std::string, Quote> first_shortage;  // by reporter
  for (const Clue* clue : job.unused({EventKind::gpu_memory_full})) {
    if (!clue->event->handled && !job.job_went_on(*clue)) {
      first_shortage.try_emplace(clue->reporter, clue->event->quote);
    }
  }
  const auto follows_a_shortage = [&](const Clue& clue) {
    const auto first = first_shortage.find(clue.reporter);
    return first != first_shortage.end() && first->second.file == clue.event->quote.file &&
           first->second.line < clue.event->quote.line;
  };
  Clues clues = clues_where(job.unused({EventKind::xid, EventKind::gpu_hardware_error, EventKind::gpu_program_error}),
                            [&](const Clue& clue) {
                              return gpu_error_meaning(*clue.event).kind != XidKind::cleanup &&
                                     (clue.kind() != EventKind::gpu_program_error ||
                                      (!job.follows_a_failure(clue) && !follows_a_shortage(clue) &&
                                       !(any_trap && has(clue.event->quote.text, "launch failure"))));
                            });
  std::ranges::stable_sort(clues, {}, [&](const Clue* clue) {
    return std::tuple(!job.why_unrelated(*clue).empty(), gpu_error_meaning(*clue->event).kind, clue->kind());
  });
  std::vector<Incident> incidents = incidents_of(clues);
  for (Incident& incident : incidents) {
    const XidMeaning meaning = gpu_error_meaning(incident.lead());
    incident.kind = fmt::format("{} {} {}", static_cast<int>(meaning.kind), meaning.number, meaning.text);
  }
  // What CUDA tells a rank of unknown place is the driver's error seen from above.
  if (!incidents.empty() && incidents.front().lead().kind == EventKind::xid &&
      gpu_error_meaning(incidents.front().lead()).kind != XidKind::advisory) {
    Clues& seen_from_above = incidents.front().consequences;
    const auto unplaced = std::stable_partition(incidents.begin() + 1, incidents.end(), [](const Incident& incident) {
      return !incident.host().empty() || incident.lead().kind == EventKind::xid;
    });
    for (const Incident& incident : std::ranges::subrange(unplaced, incidents.end())) {
      seen_from_above.insert(seen_from_above.end(), incident.clues.begin(), incident.clues.end());
    }
    incidents.erase(unplaced, incidents.end());
  }
  take_consequences(incidents, job.unused({EventKind::kernel_lockup, EventKind::hung_task}));
  add_fleet_causes(job, incidents, describe_gpu_error, causes);
}

void find_fabric_manager_errors(Job& job, Causes& causes) {
  const auto stopped_the_job = [&](const Clue& clue) { return !job.job_went_on(clue); };
  add_fleet_causes(
      job, incidents_of(clues_where(job.unused({EventKind::fabric_manager_error}), stopped_the_job)),
      [](const Incident&, const std::string& where) {
        return node_cause(FindingCode::gpu_error, CauseClass::config, Explains::process,
                          fmt::format("The NVLink fabric manager or the NVSwitches were not ready on {}.", where),
                          "Check `systemctl status nvidia-fabricmanager`, that its version is the driver's, and the "
                          "Fabric state in `nvidia-smi -q`; then reset the GPUs and restart it. NCCL_NVLS_ENABLE=0 "
                          "avoids NVLink SHARP meanwhile. The network needs no test.");
      },
      causes);
}

std::set<std::string> hosts_blamed(const Causes& causes) {
  std::set<std::string> hosts;
  for (const Cause& cause : causes) {
    if (cause.explains >= Explains::process) {
      hosts.insert(cause.hosts.begin(), cause.hosts.end());
    }
  }
  return hosts;
}

/// The adapter's own access to a registered buffer was refused. After a path has failed, buffers are being freed.
void find_blocked_gpudirect(Job& job, Causes& causes) {
  constexpr int vendor_error_access_refused = 81;
  const std::set<std::string> blamed = hosts_blamed(causes);
  std::set<std::size_t> files_with_retries;
  const Clues refused = clues_where(job.unused({EventKind::completion_error}), [&](const Clue& clue) {
    const LogEvent& event = *clue.event;
    if (event.number == status_retries_exceeded) {
      files_with_retries.insert(event.quote.file);
    }
    return event.number == status_local_protection && event.vendor_error == vendor_error_access_refused &&
           !blamed.contains(clue.own.host) && !files_with_retries.contains(event.quote.file);
  });
  add_fleet_causes(
      job, incidents_of(refused),
      [](const Incident&, const std::string& where) {
        return node_cause(
            FindingCode::gpudirect_unavailable, CauseClass::config, Explains::process,
            fmt::format("GPUDirect RDMA fails on {}: the adapter could not reach the buffer (local "
                        "protection error, vendor error 81). PCIe ACS is the likely cause, else the IOMMU.",
                        where),
            "Run `fabric-probe local` as root there to see which bridges redirect, and turn ACS off on "
            "them. NCCL_NET_GDR_LEVEL=LOC avoids GPUDirect at a cost in speed. The cables need no test.");
      },
      causes);
}

}  // namespace

void find_device_errors(Job& job, Causes& causes) {
  find_pcie_errors(job, causes);
  find_adapter_failures(job, causes);
  find_gpu_errors(job, causes);
  find_fabric_manager_errors(job, causes);
  find_blocked_gpudirect(job, causes);
}

void find_other_hardware_errors(Job& job, Causes& causes) {
  for (Cause& cause : causes) {
    const auto is_on_its_machine = [&](const Clue& clue) {
      return clue.own.host.empty() ? !cause.quoted.empty() && cause.quoted.front()->reporter == clue.reporter
                                   : cause.hosts.contains(clue.own.host);
    };
    if (cause.finding.cause_class == CauseClass::hardware || cause.finding.code == FindingCode::kernel_crash ||
        cause.finding.code == FindingCode::gpudirect_unavailable) {
      cite(job, cause, "also", clues_where(job.unused({EventKind::hardware_error}), is_on_its_machine), 1);
    }
  }
  add_fleet_causes(
      job, incidents_of(job.unused({EventKind::hardware_error})),
      [](const Incident&, const std::string& where) {
        return node_cause(FindingCode::unattributed, CauseClass::hardware, Explains::timeouts,
                          fmt::format("The kernel reported a hardware error on {}.", where),
                          "Decode it with `ras-mc-ctl --errors` or the BMC's event log (`ipmitool sel elist`). For an "
                          "IOMMU fault of an adapter or GPU, run `fabric-probe local` as root there.");
      },
      causes);
}

}  // namespace fabric_probe::logs
