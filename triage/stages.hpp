#pragma once

#include <vector>

#include "triage/job.hpp"

// The stages of a triage, in the order in which they run. Each takes the clues that it explains.

namespace fabric_probe::logs {

using Causes = std::vector<Cause>;

/// PCIe, adapter and GPU errors. Here and below, hosts that fail alike are one cause.
void find_device_errors(Job& job, Causes& causes);
/// Memory, storage, kernel crashes and limits.
void find_host_errors(Job& job, Causes& causes);
void find_flaps(Job& job, Causes& causes);
/// Gives module errors, heat and lack of power to the port that went down for them, or reports them alone.
void find_port_conditions(Job& job, Causes& causes);
/// Machine checks and the like, on hosts that no cause so far names.
void find_other_hardware_errors(Job& job, Causes& causes);
void find_hca_mismatches(Job& job, Causes& causes);
void find_gid_mismatches(Job& job, Causes& causes);
void find_lost_nodes(Job& job, Causes& causes);
/// Gives failures between two hosts to an earlier cause, or finds the end that they have in common.
void find_peer_causes(Job& job, Causes& causes);
/// Where nothing else stopped the job: ranks that did not join a collective or lag in a RAS report, and caught errors
/// that left one behind.
void find_missing_ranks(Job& job, Causes& causes);
void find_lagging_ranks(Job& job, Causes& causes);
void find_caught_memory_errors(Job& job, Causes& causes);
/// Gives time-outs and exits to an earlier cause, or says what is missing.
void explain_aftermath(Job& job, Causes& causes);
void find_slow_ranks(Job& job, Causes& causes);

bool any_stopped_the_job(const Causes& causes);

/// Says where the cause's hosts share a switch, a kernel or a firmware version that the others do not.
void add_shared_traits(const Job& job, Cause& cause);
/// The one switch that all of these are known to be plugged into.
std::optional<std::string> common_switch(const Job& job, const std::set<PortRef>& ends);

}  // namespace fabric_probe::logs
