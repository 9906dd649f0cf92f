#pragma once

#include <optional>
#include <string>

#include "runner/mpi/farewell.hpp"
#include "runner/mpi/launcher.hpp"
#include "runner/mpi/mpi_world.hpp"
#include "runner/run/probe_job.hpp"

// The life of a rank, from before MPI starts until it exits.

namespace fabric_probe {

/// Also the only rank, where there is no launcher.
ExitCode run_first_rank(const ProbeJob& job, const Launch& launch);
/// The first rank has printed a usage error: starts MPI only to send the others home.
ExitCode call_off_job(const Launch& launch);
ExitCode run_other_rank(const Launch& launch);

/// What the first rank broadcasts at start-up.
struct Briefing {
  bool called_off = false;
  Seconds deadline{0};
  std::string scenario_text;  // empty on hardware
};

struct JoinedJob {
  std::unique_ptr<World> world;
  Briefing briefing;
  bool mpi_on_rails = false;
};

/// Starts MPI where there may be other ranks, and gives all of them the first rank's briefing.
/// Throws MpiUnavailable where this node has no MPI that suits the launcher.
JoinedJob join_job(const Launch& launch, const Briefing& briefing);

/// Finalises MPI where that cannot hang. The process then has a few seconds left to exit.
ExitCode leave_job(World& world, Farewell farewell);

}  // namespace fabric_probe
