#include "runner/mpi/roster.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cstdlib>
#include <map>
#include <numeric>
#include <set>
#include <thread>

#include "support/text.hpp"
#include "topology/host_facts.hpp"

namespace fabric_probe {
namespace {

constexpr const char* visible_devices_variable = "CUDA_VISIBLE_DEVICES";

/// The serial is the number of ranks on the node. The body is a mark for "MPI is on the rails", the host name, and on
/// a second line the name that Slurm has for the node.
Letter hello_of(const Seat& seat, bool mpi_on_rails) {
  Environment environment = process_environment();
  const std::string host = reported_host_name(environment);
  const bool named_by_user = !trim(environment["FABRIC_PROBE_HOST"]).empty();
  return {first_rank, LetterKind::hello, seat.surplus.size() + 1,
          fmt::format("{}{}\n{}", mpi_on_rails ? '!' : ' ', host.empty() ? "node" : host,
                      named_by_user ? host : environment["SLURMD_NODENAME"])};
}

}  // namespace

Seat take_seat(World& world) {
  const char* const own_list = std::getenv(visible_devices_variable);
  // The "=" tells an empty list, which hides every GPU, from none.
  const auto notes = world.share_on_node(own_list == nullptr ? "" : fmt::format("={}", own_list));
  Seat seat{.leader = notes.front().rank};
  if (seat.leader != world.rank() || notes.size() == 1) {
    return seat;
  }
  std::vector<std::optional<std::string>> lists;
  for (const RankNote& note : notes) {
    lists.push_back(note.text.empty() ? std::nullopt : std::optional(note.text.substr(1)));
    if (note.rank != seat.leader) {
      seat.surplus.push_back(note.rank);
    }
  }
  const auto united = union_of_visible_devices(lists);
  if (united && united != lists.front()) {
    setenv(visible_devices_variable, united->c_str(), 1);
  } else if (!united && lists.front()) {
    unsetenv(visible_devices_variable);
  }
  return seat;
}

void report_node(World& world, const Seat& seat, bool mpi_on_rails) {
  world.send(hello_of(seat, mpi_on_rails));
}

Roster gather_roster(World& world, const Seat& seat, bool mpi_on_rails, StopFlag& stop) {
  std::map<Rank, std::string> hellos{{first_rank, hello_of(seat, mpi_on_rails).body}};
  PollingPace pace;
  for (std::uint64_t ranks = seat.surplus.size() + 1; ranks < static_cast<std::uint64_t>(world.size());) {
    auto letter = world.receive();
    if (!letter) {
      std::this_thread::sleep_for(pace.nap());
    } else if (letter->kind == LetterKind::hello) {
      ranks += letter->serial;
      hellos[letter->peer] = std::move(letter->body);
      pace.note_activity();
    } else if (letter->kind == LetterKind::stop) {
      stop = true;
    }
  }
  Roster roster;
  std::vector<std::string> slurm_names;
  for (const auto& [leader, hello] : hellos) {
    roster.leaders.push_back(leader);
    const std::size_t line_end = std::min(hello.rfind('\n'), hello.size());
    roster.hosts.push_back(hello.substr(1, line_end - 1));
    slurm_names.emplace_back(trim(std::string_view(hello).substr(line_end)));
    if (hello.starts_with('!')) {
      roster.hosts_on_rails.push_back(roster.hosts.back());
    }
  }
  roster.hosts = unique_host_names(with_slurm_names(std::move(roster.hosts), slurm_names));
  return roster;
}

Roster one_rank_per_host(std::vector<std::string> hosts) {
  Roster roster{.hosts = std::move(hosts)};
  roster.leaders.resize(roster.hosts.size());
  std::iota(roster.leaders.begin(), roster.leaders.end(), first_rank);
  return roster;
}

std::vector<std::string> with_slurm_names(std::vector<std::string> hosts, std::span<const std::string> slurm_names) {
  // A launcher that hands its own environment to every rank gives them all its own node's name.
  const std::set<std::string> distinct(slurm_names.begin(), slurm_names.end());
  if (distinct.size() != hosts.size() || distinct.contains("")) {
    return hosts;
  }
  for (std::size_t node = 0; node < hosts.size(); ++node) {
    if (!hosts[node].starts_with(slurm_names[node] + '.')) {
      hosts[node] = slurm_names[node];
    }
  }
  return hosts;
}

std::vector<std::string> unique_host_names(std::vector<std::string> hosts) {
  std::set<std::string> taken(hosts.begin(), hosts.end());
  std::map<std::string, int> bearers;
  for (std::string& host : hosts) {
    int& count = bearers[host];
    if (++count == 1) {
      continue;
    }
    while (!taken.insert(fmt::format("{}~{}", host, count)).second) {
      ++count;
    }
    host = fmt::format("{}~{}", host, count);
  }
  return hosts;
}

std::optional<std::string> union_of_visible_devices(std::span<const std::optional<std::string>> lists) {
  std::vector<std::string_view> devices;
  for (const auto& list : lists) {
    if (!list) {
      return std::nullopt;
    }
    for (const std::string_view entry : split(*list, ',')) {
      const std::string_view device = trim(entry);
      if (!parse_unsigned(device) && !device.starts_with("GPU-") && !device.starts_with("MIG-")) {
        break;  // CUDA reads no further, and in the union "-1" would hide the other ranks' GPUs
      }
      if (std::ranges::count(devices, device) == 0) {
        devices.push_back(device);
      }
    }
  }
  return fmt::format("{}", fmt::join(devices, ","));
}

}  // namespace fabric_probe
