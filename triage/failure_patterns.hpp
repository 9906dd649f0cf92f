#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "triage/job.hpp"

// What failures between two ends can have in common, other than a host.

namespace fabric_probe::logs {

/// Whether one host is in every failure, with several others.
bool has_host_in_common(const Clues& failures);

/// The one adapter in every failure, where those are between one pair of hosts or from one unnamed host, and its
/// partners are several. The host is an address, or empty, where the logs do not name it.
std::optional<PortRef> adapter_in_common(const Clues& failures);

/// The leaf switches that have exactly one end of every failure: one, or two where all run between the same two.
/// Needs the switch of every end, and several hosts on each side.
std::vector<std::string> leaves_in_common(const Job& job, const Clues& failures);

/// By a saved run's rails, else the adapters' places in NCCL's lists, else their names. Failures whose two ports are
/// not both known are left out, but most must be known.
bool all_cross_rails(const Job& job, const Clues& failures);

/// Distinct pairs of known ports, in either direction.
std::size_t port_pair_count(const Clues& failures);

}  // namespace fabric_probe::logs
