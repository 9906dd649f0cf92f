#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "runner/mpi/mpi_world.hpp"
#include "runner/run/stop_signal.hpp"

namespace fabric_probe {

/// This rank's place on its node. The lowest rank leads, and does all of the node's work.
struct Seat {
  Rank leader = first_rank;
  std::vector<Rank> surplus;  // the others, known to the leader
};

/// The job's nodes, by NodeIndex. The first is the first rank's.
struct Roster {
  std::vector<std::string> hosts;
  std::vector<Rank> leaders;
  std::vector<std::string> hosts_on_rails;  // where MPI found no other network
};

/// Every rank calls it. Lets the leader see the GPUs of all ranks on its node.
Seat take_seat(World& world);

/// A leader other than the first rank reports its node.
void report_node(World& world, const Seat& seat, bool mpi_on_rails);
/// The first rank waits for those reports.
Roster gather_roster(World& world, const Seat& seat, bool mpi_on_rails, StopFlag& stop);

/// For a simulation, in which rank N plays node N.
Roster one_rank_per_host(std::vector<std::string> hosts);

/// Slurm's name in place of each host name that differs from it by more than a domain, if every node has its own.
std::vector<std::string> with_slurm_names(std::vector<std::string> hosts, std::span<const std::string> slurm_names);

/// The second "node" becomes "node~2".
std::vector<std::string> unique_host_names(std::vector<std::string> hosts);

/// The CUDA_VISIBLE_DEVICES that shows what any of these shows. Absent means unset, which shows all.
std::optional<std::string> union_of_visible_devices(std::span<const std::optional<std::string>> lists);

}  // namespace fabric_probe
