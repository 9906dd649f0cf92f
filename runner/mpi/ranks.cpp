#include "runner/mpi/ranks.hpp"

#include <fmt/core.h>

#include <cstdlib>
#include <iostream>
#include <sstream>

#include "probes/hardware_node.hpp"
#include "runner/console.hpp"
#include "runner/mpi/control_network.hpp"
#include "runner/mpi/node_service.hpp"
#include "runner/mpi/roster.hpp"
#include "runner/run/watchdog.hpp"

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
  JoinedJob joined{.mpi_on_rails = !keep_mpi_off_the_rails()};
  if (launch.is_first()) {
    // On finding a peer dead, Open MPI 4 hands mpirun a warning and waits for its receipt, which never comes: mpirun is
    // asleep between the signals that end the job. The other ranks still print whatever MPI has to say.
    setenv("OMPI_MCA_orte_execute_quiet", "1", 0);
  }
  joined.world = start_mpi_world();
  if (joined.world->size() == 1 && launch.ranks > 1) {
    if (launch.is_first() && !briefing.called_off) {
      print_error(
          fmt::format("{} tasks were started, but MPI sees each alone. Use the mpirun of the MPI that "
                      "fabric-probe was built with, or 'srun --mpi=pmix'",
                      *launch.ranks));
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
  return leave_job(*join_job(launch, {.called_off = true}).world, {ExitCode::usage, true});
}

ExitCode run_other_rank(const Launch& launch) {
  StopFlag& stop = catch_stop_signals();
  Watchdog watchdog(start_up_limit + other_rank_deadline_grace, stop, other_rank_stop_grace,
                    [] { std::_Exit(static_cast<int>(ExitCode::incomplete)); });
  const auto [world, briefing, mpi_on_rails] = join_job(launch, {});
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
