#pragma once

#include <array>
#include <cstddef>

// All that is known of a finding code. Tests hold docs/findings.md and docs/result.schema.json to this table.

namespace fabric_probe {

enum class FindingCode {
  slow,
  lossy,
  high_latency,
  down,
  unreachable,
  flapping,
  low_rate,
  corrupt_data,
  congested,
  miscabled,
  missing_device,
  node_lost,
  drift,
  pcie_downgraded,
  pcie_errors,
  acs_redirect,
  gpudirect_unavailable,
  gpu_affinity,
  mtu_mismatch,
  gid_mismatch,
  pkey_mismatch,
  memlock,
  qp_exhausted,
  nccl_hca_mismatch,
  nccl_long_timeout,
  qos_mismatch,
  pause_storm,
  weak_signal,
  retries_exceeded,
  gpu_error,
  out_of_memory,
  straggler,
  kernel_crash,
  storage_error,
  overheated,
  unattributed,
};

/// The hardware that a finding against one link points at.
enum class FaultSite {
  cable,  // the port, its optics or its cable
  pcie,   // the adapter's slot, or a bridge above it
  gpu,    // a GPU, or its route to the adapter
  other
};
constexpr auto spellings(FaultSite) {
  return std::array{"cable", "pcie", "gpu", "other"};
}

/// The reading in which the fault shows. A run that lacks it cannot show that the fault is gone.
enum class FaultSign { rate, retries, latency, port_counters, optics, pcie_link, pcie_errors, other };
constexpr auto spellings(FaultSign) {
  return std::array{"rate", "retries", "latency", "port-counters", "optics", "pcie-link", "pcie-errors", "other"};
}

struct CodeTraits {
  bool blocks_testing = false;       // something could not be tested, so the verdict is incomplete
  bool follows_the_job = false;      // it comes from one job's environment: exclude the host, but do not drain it
  bool port_passes_traffic = false;  // the port is up on all of its lanes, so none of them is dark
};

struct CodeInfo {
  FindingCode code;
  const char* name;
  FaultSite site;
  FaultSign sign;
  CodeTraits traits = {};
};

/// In the order of the enumerators.
inline constexpr std::array finding_codes{
    CodeInfo{FindingCode::slow, "slow", FaultSite::cable, FaultSign::rate, {.port_passes_traffic = true}},
    CodeInfo{FindingCode::lossy, "lossy", FaultSite::cable, FaultSign::retries, {.port_passes_traffic = true}},
    CodeInfo{
        FindingCode::high_latency, "high-latency", FaultSite::cable, FaultSign::latency, {.port_passes_traffic = true}},
    CodeInfo{FindingCode::down, "down", FaultSite::cable, FaultSign::other},
    CodeInfo{FindingCode::unreachable, "unreachable", FaultSite::cable, FaultSign::other},
    CodeInfo{FindingCode::flapping, "flapping", FaultSite::cable, FaultSign::port_counters},
    CodeInfo{FindingCode::low_rate, "low-rate", FaultSite::cable, FaultSign::rate},
    CodeInfo{FindingCode::corrupt_data, "corrupt-data", FaultSite::pcie, FaultSign::other},
    CodeInfo{FindingCode::congested, "congested", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::miscabled, "miscabled", FaultSite::cable, FaultSign::other},
    CodeInfo{FindingCode::missing_device, "missing-device", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::node_lost, "node-lost", FaultSite::other, FaultSign::other, {.blocks_testing = true}},
    CodeInfo{FindingCode::drift, "drift", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::pcie_downgraded, "pcie-downgraded", FaultSite::pcie, FaultSign::pcie_link},
    CodeInfo{FindingCode::pcie_errors, "pcie-errors", FaultSite::pcie, FaultSign::pcie_errors},
    CodeInfo{FindingCode::acs_redirect, "acs-redirect", FaultSite::pcie, FaultSign::other},
    CodeInfo{FindingCode::gpudirect_unavailable, "gpudirect-unavailable", FaultSite::gpu, FaultSign::other},
    CodeInfo{FindingCode::gpu_affinity, "gpu-affinity", FaultSite::gpu, FaultSign::other},
    CodeInfo{FindingCode::mtu_mismatch, "mtu-mismatch", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::gid_mismatch, "gid-mismatch", FaultSite::other, FaultSign::other, {.follows_the_job = true}},
    CodeInfo{FindingCode::pkey_mismatch, "pkey-mismatch", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::memlock, "memlock", FaultSite::other, FaultSign::other, {.blocks_testing = true}},
    CodeInfo{FindingCode::qp_exhausted, "qp-exhausted", FaultSite::other, FaultSign::other, {.blocks_testing = true}},
    CodeInfo{FindingCode::nccl_hca_mismatch,
             "nccl-hca-mismatch",
             FaultSite::other,
             FaultSign::other,
             {.follows_the_job = true}},
    CodeInfo{FindingCode::nccl_long_timeout, "nccl-long-timeout", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::qos_mismatch, "qos-mismatch", FaultSite::other, FaultSign::other, {.follows_the_job = true}},
    CodeInfo{FindingCode::pause_storm, "pause-storm", FaultSite::pcie, FaultSign::port_counters},
    CodeInfo{FindingCode::weak_signal, "weak-signal", FaultSite::cable, FaultSign::optics},
    CodeInfo{FindingCode::retries_exceeded, "retries-exceeded", FaultSite::cable, FaultSign::other},
    CodeInfo{FindingCode::gpu_error, "gpu-error", FaultSite::gpu, FaultSign::other},
    CodeInfo{FindingCode::out_of_memory, "out-of-memory", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::straggler, "straggler", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::kernel_crash, "kernel-crash", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::storage_error, "storage-error", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::overheated, "overheated", FaultSite::other, FaultSign::other},
    CodeInfo{FindingCode::unattributed, "unattributed", FaultSite::other, FaultSign::other},
};

constexpr const CodeInfo& info_of(FindingCode code) {
  return finding_codes.at(static_cast<std::size_t>(code));
}

constexpr auto spellings(FindingCode) {
  std::array<const char*, finding_codes.size()> names{};
  for (const CodeInfo& info : finding_codes) {
    names.at(static_cast<std::size_t>(info.code)) = info.name;
  }
  return names;
}

static_assert(
    [] {
      for (const CodeInfo& info : finding_codes) {
        if (&info_of(info.code) != &info) {
          return false;
        }
      }
      return true;
    }(),
    "finding_codes must have one row for each enumerator, in the same order");

}  // namespace fabric_probe
