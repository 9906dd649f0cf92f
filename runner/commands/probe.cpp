#include <fmt/format.h>

#include <algorithm>
#include <iostream>

#include "runner/commands/command.hpp"
#include "runner/console.hpp"
#include "runner/mpi/ranks.hpp"
#include "runner/run/conduct.hpp"
#include "support/input.hpp"

namespace fabric_probe {
namespace {

void check_one_rank_per_simulated_node(const ProbeJob& job, const Launch& launch) {
  const std::size_t nodes = job.simulation->cluster().hosts().size();
  if (launch.ranks == static_cast<int>(nodes) && job.simulated_nodes.empty()) {
    return;
  }
  if (job.keeper) {
    job.keeper->discard();
  }
  if (!job.simulated_nodes.empty()) {
    throw InputError("--hosts", "is for a simulation in one process, without mpirun");
  }
  throw InputError("--simulate", fmt::format("each rank plays one node, so this scenario needs 'mpirun -np {}', or no "
                                             "mpirun at all",
                                             nodes));
}

}  // namespace

ExitCode probe_command(Arguments arguments) {
  const Launch launch = this_launch();
  if (CommandLine::asks_for_help(arguments)) {
    std::cout << (launch.is_first() ? help_text(probe_syntax()) : "");
    return ExitCode::healthy;
  }
  if (!launch.is_first()) {
    return run_other_rank(launch);
  }
  ProbeJob job;
  try {
    job = prepare_probe_job(arguments);
    if (job.simulation && launch.may_have_peers()) {
      check_one_rank_per_simulated_node(job, launch);
    }
  } catch (const InputError& error) {
    print_error(error.what());
    return call_off_job(launch);
  }
  return job.simulation && !launch.may_have_peers() ? simulate_in_process(job) : run_first_rank(job, launch);
}

}  // namespace fabric_probe
