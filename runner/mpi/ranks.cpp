#include "runner/mpi/ranks.hpp"

#include <fmt/format.h>

#include <cstdlib>
#include <iostream>
#include <sstream>
#include <thread>

#include "probes/hardware_node.hpp"
#include "runner/console.hpp"
#include "runner/mpi/control_network.hpp"
#include "runner/mpi/node_service.hpp"
#include "runner/mpi/roster.hpp"
#include "runner/run/watchdog.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// Both leave the first rank ample time for its report: once any rank exits, mpirun kills the rest.
constexpr Seconds other_rank_stop_grace{5};
constexpr Seconds other_rank_deadline_grace{45};

Briefing share_briefing(World& world, const Briefing& own) {
  const std::string text =
      world.broadcast(fmt::format("{:d} {}\n{}", own.called_off, own.deadline.count(), own.scenario_text));
  Briefing briefing{.scenario_text = text.substr(text.find('\n') + 1)};
  double deadline_s = 0;
  std::istringstream(text) >> briefing.called_off >> deadline_s;
  briefing.deadline = Seconds(deadline_s);
  return briefing;
}

/// An MPI that does not understand its launcher starts each rank as a job of its own. Where the launcher gives no
/// count, that cannot be told from a job of one rank, which is believed only of the MPI that suits the launcher.
bool may_be_only_rank(const Launch& launch, const MpiLibrary& library) {
  const bool speaks_pmi = launch.launcher == Launcher::pmi || launch.launcher == Launcher::mpich;
  return !launch.ranks && launch.is_first() && speaks_pmi == (library.abi == MpiAbi::mpich);
}

/// The first rank most likely has the same error, and its exit ends the job: then one message is enough.
JoinedJob join_job_or_complain_late(const Launch& launch, const StopFlag& stop) {
  constexpr Seconds patience{3};
  try {
    return join_job(launch, {});
  } catch (const MpiUnavailable&) {
    for (const Stopwatch waited; waited.elapsed() < patience; std::this_thread::sleep_for(patience / 100)) {
      if (stop) {
        std::_Exit(static_cast<int>(ExitCode::incomplete));
      }
    }
    throw;
  }
}

std::shared_ptr<Node> simulated_node_for(Rank rank, const std::string& scenario_text) {
  const auto simulation = std::make_shared<Simulation>(scenario_text, "the first rank's scenario");
  return {simulation, &simulation->node(static_cast<NodeIndex>(rank))};
}

ExitCode lead_node(World& world, const Seat& seat, std::shared_ptr<Node> node, StopFlag& stop) {
  NodeWorker worker(std::move(node));
  const auto farewell = serve_first_rank(world, worker, stop);
  if (!farewell) {
    print_error(fmt::format("rank {} gives up: the first rank has stopped answering", world.rank()));
  }
  pass_on(world, seat.surplus, farewell.value_or(Farewell{}));
  return leave_job(world, farewell.value_or(Farewell{}));
}

}  // namespace

JoinedJob join_job(const Launch& launch, const Briefing& briefing) {
  if (!launch.may_have_peers()) {
    return {make_lone_world(), briefing};
  }
  const MpiLibrary library = load_mpi_library(launch.launcher);
  JoinedJob joined;
  if (can_be_kept_off_the_rails(library)) {
    joined.mpi_on_rails = !keep_mpi_off_the_rails(library);
  } else if (launch.is_first() && !briefing.called_off) {
    print_warning(
        fmt::format("{} may use the RDMA ports under test: a dead link may show as a lost node. Set it to TCP "
                    "on the management network",
                    library.name));
  }
  if (launch.is_first()) {
    // On finding a peer dead, Open MPI 4 hands mpirun a warning and waits for its receipt, which never comes: mpirun is
    // asleep between the signals that end the job. The other ranks still print whatever MPI has to say.
    setenv("OMPI_MCA_orte_execute_quiet", "1", 0);
  }
  joined.world = start_mpi_world(library);
  if (joined.world->size() == 1 && !may_be_only_rank(launch, library)) {
    if (launch.is_first() && !briefing.called_off) {
      print_error(
          fmt::format("{} were started, but {} ({}) sees each alone. Use that MPI's own mpirun, or {}, or name "
                      "the launcher's MPI in FABRIC_PROBE_MPI_LIBRARY",
                      launch.ranks ? count_of(*launch.ranks, "task") : "tasks", library.name, library.file.string(),
                      library.abi == MpiAbi::open_mpi ? "'srun --mpi=pmix'" : "'srun --mpi=pmi2'"));
    }
    joined.briefing.called_off = true;
    return joined;
  }
  if (launch.is_first() != (joined.world->rank() == first_rank)) {
    throw std::runtime_error("the launcher and MPI disagree on which rank is the first");
  }
  joined.briefing = share_briefing(*joined.world, briefing);
  return joined;
}

ExitCode leave_job(World& world, Farewell farewell) {
  constexpr Seconds leaving_limit{15};
  std::cout.flush();
  if (!farewell.together) {
    std::_Exit(static_cast<int>(farewell.code));
  }
  exit_at_the_latest(leaving_limit, farewell.code);  // a node can still freeze, or a driver hang as it closes
  world.finalise();
  return farewell.code;
}

ExitCode call_off_job(const Launch& launch) {
  exit_at_the_latest(start_up_limit, ExitCode::usage);
  try {
    return leave_job(*join_job(launch, {.called_off = true}).world, {ExitCode::usage, true});
  } catch (const MpiUnavailable& error) {
    print_error(error.what());
    return ExitCode::usage;
  }
}

ExitCode run_other_rank(const Launch& launch) {
  StopFlag& stop = catch_stop_signals();
  Watchdog watchdog(start_up_limit + other_rank_deadline_grace, stop, other_rank_stop_grace,
                    [] { std::_Exit(static_cast<int>(ExitCode::incomplete)); });
  const auto [world, briefing, mpi_on_rails] = join_job_or_complain_late(launch, stop);
  if (briefing.called_off) {
    return leave_job(*world, {ExitCode::usage, true});
  }
  const bool simulated = !briefing.scenario_text.empty();
  const Seat seat = simulated ? Seat{.leader = world->rank()} : take_seat(*world);
  watchdog.set_limit(briefing.deadline + other_rank_deadline_grace);
  if (seat.leader != world->rank()) {
    return leave_job(*world, sleep_until_dismissed(*world, seat.leader, stop));
  }
  if (simulated) {
    return lead_node(*world, seat, simulated_node_for(world->rank(), briefing.scenario_text), stop);
  }
  report_node(*world, seat, mpi_on_rails);
  return lead_node(*world, seat, make_hardware_node(), stop);
}

}  // namespace fabric_probe
