#include "runner/run/probe_job.hpp"

#include <fmt/format.h>

#include <set>

#include "runner/options/chosen_map.hpp"
#include "runner/options/places.hpp"
#include "runner/run/clock.hpp"
#include "runner/run/earlier_faults.hpp"
#include "runner/run/saved_runs.hpp"
#include "runner/run/stale_result.hpp"

namespace fabric_probe {
namespace {

void check_probe_settings(const ProbeSettings& settings, bool simulated) {
  if (settings.flow_duration >= settings.deadline) {
    throw InputError("--duration", fmt::format("a flow of {:g} s does not fit in the --deadline of {:g} s",
                                               settings.flow_duration.count(), settings.deadline.count()));
  }
  const std::string& sysfs = settings.discovery.sysfs_root;
  if (std::error_code absent;
      !simulated && sysfs != DiscoverySettings().sysfs_root && !std::filesystem::is_directory(sysfs, absent)) {
    throw InputError("--sysfs", fmt::format("{} is not a folder", sysfs));
  }
}

void choose_simulated_hosts(ProbeJob& job, const CommandLine& line) {
  const auto list = line.value("hosts");
  if (!list) {
    return;
  }
  if (!job.simulation) {
    throw InputError("--hosts", "needs --simulate; on hardware, mpirun's hosts are probed");
  }
  const std::vector<std::string>& all = job.simulation->cluster().hosts();
  const std::vector<std::string> named = GivenValue{"--hosts", *list}.hostlist();
  std::set<std::string> unknown(named.begin(), named.end());
  for (NodeIndex node = 0; node < all.size(); ++node) {
    if (unknown.erase(all[node]) > 0) {
      job.simulated_nodes.push_back(node);
    }
  }
  if (!unknown.empty()) {
    throw GivenValue{"--hosts", *unknown.begin()}.is_not("a node of the scenario");
  }
}

void read_probe_inputs(ProbeJob& job, const CommandLine& line) {
  job.style = line.has("dry-run") ? chosen_style(line, listing_formats) : chosen_style(line);
  const Configuration configuration = configure(line);
  check_probe_settings(configuration.probe, line.has("simulate"));
  RunHeader& header = job.header;
  header.settings = configuration.probe;
  header.settings.switch_counters = line.has("switch-counters");
  header.thresholds = configuration.thresholds;
  if (const auto scenario = line.value("simulate")) {
    job.scenario_text = read_scenario_text(*scenario);
    job.simulation = std::make_shared<Simulation>(job.scenario_text, *scenario);
    job.map = job.simulation->fabric_map();
    header.source = Source::simulated;
    header.earlier_ports = job.simulation->earlier_ports();
    if (!configuration.seed_chosen) {
      header.settings.seed = job.simulation->seed();
    }
  } else {
    header.earlier_ports = load_port_history();
  }
  header.baseline = baseline_for(header.source, configuration);
  header.earlier_faults = find_earlier_faults(header, line.value("since"), configuration.site_runs);
  job.site_runs = configuration.site_runs;
  job.compress_after = configuration.compress_after;
  choose_simulated_hosts(job, line);
  // The config file's map is of the real fabric.
  if (auto file = job.simulation && !line.has("fabric-map") ? std::nullopt : read_chosen_map(configuration)) {
    job.map = std::move(file->map);
    job.map_name = std::move(file->name);
  } else if (line.has("fabric-map")) {
    job.map = {};
  }
  // The config file's is for the real fabric, whose metrics a simulation must not replace.
  if (configuration.metrics && (header.source == Source::measured || line.has("metrics"))) {
    job.metrics_file = configuration.metrics;
  }
}

}  // namespace

CommandSyntax probe_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe --per-link",
      .usage = "mpirun [mpirun options] fabric-probe --per-link [options]",
      .summary =
          "Measures every RDMA link of the job's nodes against several partners, retests the suspects, and\n"
          "names the bad part and direction. Any number of ranks on a node will do.",
      .flags = {{"per-link", "", "run the probe"},
                {"simulate", "SCENARIO", "probe a simulated fabric; needs no mpirun"},
                {"hosts", "HOSTLIST", "with --simulate, probe only these of its nodes"},
                {"dry-run", "", "show the links and the planned rounds, and send nothing"},
                {"switch-counters", "", "also read the InfiniBand switch ports that the flows may cross; needs root"},
                {"since", "RUN", "check --link's repair against this run (default: the latest that blamed it)"},
                {"out", "DIR", "save the run here (default: under " + usual_state_folder() + "/runs)"}},
      .examples =
          "  mpirun --timeout 120 --hostfile hosts fabric-probe --per-link\n"
          "  mpirun --timeout 120 -H n1,n2,n3,n4 fabric-probe --per-link --link n2:mlx5_3:1\n"
          "  mpirun --timeout 2000 --hostfile hosts fabric-probe --per-link --profile nightly --out runs/monday\n"
          "  fabric-probe --per-link --simulate scenario.json --format json"};
  syntax.add_flags(
      {output_flags(),
       setting_flags({"profile",    "link",          "hca",         "memory",       "deadline",
                      "duration",   "size",          "qps",         "depth",        "seed",
                      "config",     "baseline",      "expect-gbps", "expect-ports", "expect-oversubscription",
                      "fabric-map", "node-name-map", "metrics",     "site-runs",    "mlxlink",
                      "sysfs",      "compress-after"})});
  return syntax;
}

ProbeJob prepare_probe_job(Arguments arguments) {
  const CommandLine line(probe_syntax(), arguments);
  if (!line.has("per-link")) {
    throw InputError("--per-link", "is needed to run the probe (see 'fabric-probe --help')");
  }
  const std::optional<std::filesystem::path> out = line.value("out");
  if (out && !line.has("dry-run")) {
    remove_stale_result(*out);
  }
  ProbeJob job{.header = {.tool_version = FABRIC_PROBE_VERSION, .started = utc_now(), .command = {"fabric-probe"}}};
  job.header.command.insert(job.header.command.end(), arguments.begin(), arguments.end());
  read_probe_inputs(job, line);
  if (!line.has("dry-run")) {
    job.keeper = std::make_unique<RunKeeper>(out, job.header.started);
    if (job.site_runs) {
      job.keeper->share_with(*job.site_runs);
    }
    if (job.compress_after) {
      job.keeper->compress_after(*job.compress_after);
    }
  }
  return job;
}

}  // namespace fabric_probe
