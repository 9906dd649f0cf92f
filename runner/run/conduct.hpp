#pragma once

#include "runner/coordinator.hpp"
#include "runner/run/probe_job.hpp"

// The parts of a probe that are the same with and without MPI.

namespace fabric_probe {

/// Shows the progress and saves the record so far. The end of the run is left for `deliver`.
void note_progress(const ProbeJob& job, const RunRecord& record, const Progress& progress);

/// Judges the record, saves it with the result, and prints that.
ExitCode deliver(const ProbeJob& job, const RunRecord& record);

/// Discovers, and prints the plan.
ExitCode dry_run(const ProbeJob& job, Cluster& cluster);

/// The whole job on the simulator, in this process.
ExitCode simulate_in_process(const ProbeJob& job);

}  // namespace fabric_probe
