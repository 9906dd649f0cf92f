#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/result.hpp"
#include "record/settings.hpp"

namespace fabric_probe {

/// What a run read of one link: a set of these bits, whose values are stored.
using Readings = std::uint32_t;
namespace reading {
inline constexpr Readings active_port = 1U << 0U;
inline constexpr Readings retries = 1U << 1U;
inline constexpr Readings latency = 1U << 2U;
inline constexpr Readings port_counters = 1U << 3U;
inline constexpr Readings light = 1U << 4U;
inline constexpr Readings error_rates = 1U << 5U;
inline constexpr Readings pcie_link = 1U << 6U;
inline constexpr Readings pcie_errors = 1U << 7U;
inline constexpr Readings acs = 1U << 8U;
inline constexpr Readings another_leaf = 1U << 9U;  // a flow ran between it and a link of another leaf
}  // namespace reading

/// Another port of the same host, which was active.
struct NeighbourPort {
  std::string link;
  std::optional<Gbps> port_rate;
};

/// A finding as it bore on one link in an earlier run: what a later run must match to show that it is gone.
struct EarlierFault {
  std::string link;
  UtcTime seen;  // when that run started
  FindingCode code = FindingCode::slow;
  Scope scope = Scope::link;
  Severity severity = Severity::fault;
  std::optional<Direction> direction;
  std::string other_end;     // of a bad path
  std::optional<Gbps> rate;  // in the direction and memory that the finding concerns
  Profile profile = Profile::prejob;
  std::string cable_serial;  // empty where it was not read
  Seconds flow_duration{0};
  Readings readings = 0;  // those that showed the fault
  int gpus_tested = 0;    // where they may have shown it
  bool in_gpu_memory = false;
  bool rate_was_normal = false;           // beside its healthy peers', so that a repair need not raise it
  std::optional<double> shortfall_share;  // from those peers
  std::optional<Gbps> port_rate;
  std::optional<double> retries_per_s;
  std::optional<double> threshold;  // the one that it failed
  std::vector<NeighbourPort> neighbours;
  std::vector<std::string> other_faults;  // the links of its host that had a confirmed fault too
};

enum class RepairOutcome { fixed, not_fixed, could_not_tell };
constexpr auto spellings(RepairOutcome) {
  return std::array{"fixed", "not-fixed", "could-not-tell"};
}

enum class SerialChange { unknown, same, changed };
constexpr auto spellings(SerialChange) {
  return std::array{"unknown", "same", "changed"};
}

struct RepairCheck {
  EarlierFault earlier;
  RepairOutcome outcome = RepairOutcome::could_not_tell;
  std::string reason;
  SerialChange cable = SerialChange::unknown;
  std::string cable_serial;  // now
  std::string host;
  bool host_may_resume = false;  // every known fault of the host is fixed, and the run found no other
};

}  // namespace fabric_probe
