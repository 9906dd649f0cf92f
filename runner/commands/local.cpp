#include <algorithm>
#include <iostream>

#include "diagnosis/local/local_check.hpp"
#include "probes/ethernet/bonds.hpp"
#include "probes/node_at_rest.hpp"
#include "runner/commands/command.hpp"
#include "runner/console.hpp"
#include "runner/metrics_file.hpp"
#include "runner/options/places.hpp"
#include "runner/print_result.hpp"
#include "runner/run/clock.hpp"
#include "runner/run/local_memory.hpp"
#include "runner/run/saved_runs.hpp"
#include "topology/discover.hpp"
#include "topology/gpudirect_files.hpp"
#include "topology/host_facts.hpp"
#include "topology/rails.hpp"

namespace fabric_probe {
namespace {

CommandSyntax local_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe local",
      .usage = "fabric-probe local [options]",
      .summary =
          "Checks this node without traffic, MPI or root, so it is safe under running jobs: port state and rate,\n"
          "missing adapters, PCIe, GPUDirect prerequisites, and retries and flaps since the last check.",
      .flags = {{"state", "DIR",
                 "keep counters for the next check here (default: " + usual_state_folder() + "/local); or 'none'"},
                {"forget", "", "drop earlier flaps, retries and PCIe errors, as after a repair"}},
      .examples =
          "  fabric-probe local\n"
          "  fabric-probe local --expect-ports 8 --expect-gbps 400\n"
          "  fabric-probe local --baseline accepted.json --slurm reason"};
  syntax.add_flags({output_flags(),
                    setting_flags({"config", "baseline", "expect-gbps", "expect-ports", "hca", "metrics", "sysfs"})});
  return syntax;
}

std::optional<std::filesystem::path> local_state_folder(const CommandLine& line) {
  if (const auto named = line.value("state")) {
    return *named == "none" ? std::nullopt : std::optional<std::filesystem::path>(*named);
  }
  const auto state = state_folder();
  if (!state) {
    print_warning("this user has no home to keep counters in; name a folder with --state");
    return std::nullopt;
  }
  return *state / "local";
}

/// A rail that trained far too low looks like a management port, until the baseline says otherwise.
void restore_approved_rails(const Baseline& baseline, NodeInventory& node) {
  for (PortInventory& port : node.ports) {
    if (port.use == PortUse::storage_or_management && port.guid != 0 &&
        std::ranges::count(baseline.links, port.guid, &BaselineLink::guid) > 0) {
      port.use = PortUse::rail;
      port.use_reason.clear();
    }
  }
}

RunRecord discover_local_node(const Configuration& configuration) {
  const DiscoverySettings& discovery = configuration.probe.discovery;
  check_sysfs_tree(discovery.sysfs_root);
  RunRecord record{.header = {.tool_version = FABRIC_PROBE_VERSION,
                              .settings = {.discovery = discovery},
                              .thresholds = configuration.thresholds}};
  // Not in the braces: GCC 12 destroys a nested aggregate twice when a later initialiser throws.
  record.header.baseline = baseline_for(Source::measured, configuration);
  NodeInventory& node = record.nodes.emplace_back(discover_node(discovery, process_environment()));
  infer_gpu_access(discovery.sysfs_root, node);
  find_bond_members(discovery.sysfs_root, node.ports);
  if (record.header.baseline) {
    restore_approved_rails(*record.header.baseline, node);
  }
  record.links = match_rails(record.nodes, {});
  return record;
}

/// Counters are read under the state's lock, so that of two calls at once the later reading is kept.
RunResult read_and_judge_local_node(const CommandLine& line, RunRecord& record) {
  const std::string& sysfs_root = record.header.settings.discovery.sysfs_root;
  std::optional<LocalMemory> memory;
  if (const auto folder = local_state_folder(line)) {
    memory.emplace(*folder, record.nodes.front().host, sysfs_root);
  }
  const std::optional<LocalState> earlier = memory && !line.has("forget") ? memory->recall() : std::nullopt;
  record.header.started = utc_now();
  record.snapshots.push_back({.snapshot = snapshot_at_rest(sysfs_root, record.nodes.front())});
  LocalCheck check = check_local_node(record, earlier);
  if (memory) {
    memory->keep(check.state);
  }
  return std::move(check.result);
}

}  // namespace

ExitCode local_command(Arguments arguments) {
  const Stopwatch stopwatch;
  const CommandSyntax syntax = local_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  const OutputStyle style = chosen_style(line);
  const Configuration configuration = configure(line);
  RunRecord record = discover_local_node(configuration);
  RunResult result = read_and_judge_local_node(line, record);
  result.elapsed = stopwatch.elapsed();
  if (configuration.metrics) {
    export_metrics(*configuration.metrics, result);
  }
  return print_result(result, style);
}

}  // namespace fabric_probe
