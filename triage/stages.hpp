#pragma once

#include <vector>

#include "triage/job.hpp"

// The stages of a triage, in the order in which they run. Each takes the clues that it explains.

namespace fabric_probe::logs {

using Causes = std::vector<Cause>;

/// Crashes, GPU and PCIe errors, memory, limits and lost nodes; one cause for all the hosts that fail alike.
void find_node_causes(Job& job, Causes& causes);
void find_flaps(Job& job, Causes& causes);
void find_hca_mismatches(Job& job, Causes& causes);
void find_gid_mismatches(Job& job, Causes& causes);
/// Gives failures between two hosts to an earlier cause, or finds the end that they have in common.
void find_peer_causes(Job& job, Causes& causes);
/// Gives time-outs and exits to an earlier cause, or says what is missing.
void explain_aftermath(Job& job, Causes& causes);
void find_slow_ranks(Job& job, Causes& causes);

/// Says where the cause's hosts share a switch, a kernel or a firmware version that the others do not.
void add_shared_traits(const Job& job, Cause& cause);
/// The one switch that all of these are known to be plugged into.
std::optional<std::string> common_switch(const Job& job, const std::set<PortRef>& ends);

}  // namespace fabric_probe::logs
