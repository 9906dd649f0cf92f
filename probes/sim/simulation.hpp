#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "probes/cluster.hpp"
#include "probes/node.hpp"
#include "record/fabric_map.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// The text of a scenario file. Throws InputError when it is unreadable or too large.
std::string read_scenario_text(const std::filesystem::path& file);

/// A simulated fabric. It shows only what could be learnt on a real one: the faults stay inside.
class Simulation {
 public:
  /// Throws InputError, naming the file, line and cause.
  Simulation(std::string_view scenario_json, std::string_view file_name);
  ~Simulation();

  std::uint64_t seed() const;
  const FabricMap& fabric_map() const;
  /// What an earlier run on this fabric would have left behind.
  std::vector<PortHistory> earlier_ports() const;

  /// All nodes in this process, on a simulated clock.
  Cluster& cluster();
  /// One node, for an MPI rank to play. It meets only its own flows on the uplinks, and takes no time.
  Node& node(NodeIndex index);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace fabric_probe
