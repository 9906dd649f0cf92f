#pragma once

#include <memory>
#include <string>

#include "probes/sim/simulation.hpp"
#include "record/run_record.hpp"
#include "runner/print_result.hpp"
#include "runner/run/run_keeper.hpp"

namespace fabric_probe {

/// All that the first rank learns from flags and files. No other rank reads either.
struct ProbeJob {
  RunHeader header;
  OutputStyle style;
  std::optional<std::filesystem::path> metrics_file;
  std::optional<std::filesystem::path> site_runs;
  std::optional<std::chrono::days> compress_after;
  FabricMap map;
  std::string map_name;  // empty unless it came from a file
  std::string scenario_text;
  std::shared_ptr<Simulation> simulation;  // absent on hardware
  std::vector<NodeIndex> simulated_nodes;  // those that take part; empty means all
  std::unique_ptr<RunKeeper> keeper;       // absent in a dry run

  bool is_dry_run() const { return !keeper; }
};

CommandSyntax probe_syntax();

/// Throws InputError.
ProbeJob prepare_probe_job(Arguments arguments);

}  // namespace fabric_probe
