#include "tests/runner/simulated/simulated_run.hpp"

#include <fmt/format.h>

#include <chrono>
#include <utility>

#include "diagnosis/diagnose.hpp"
#include "probes/sim/simulation.hpp"
#include "runner/coordinator.hpp"
#include "support/text.hpp"

namespace fabric_probe {

JudgedRun simulate_run(std::string_view scenario_json, RunHeader header) {
  Simulation simulation(scenario_json, "scenario");
  header.source = Source::simulated;
  header.started = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now());
  header.settings.seed = simulation.seed();
  header.earlier_ports = simulation.earlier_ports();
  JudgedRun run{"simulated run", run_probe(simulation.cluster(), std::move(header), simulation.fabric_map(),
                                           [](const RunRecord&, const Progress&) {})};
  run.result = diagnose(run.record);
  return run;
}

RunHeader header_with_baseline(std::string_view healthy_scenario_json) {
  const JudgedRun run = simulate_run(healthy_scenario_json);
  return {.baseline = approve_runs({&run, 1}, false, run.record.header.started)};
}

bool is_congestion_note(const Finding& finding) {
  return finding.code == FindingCode::congested && finding.severity == Severity::note;
}

std::string describe_findings(const RunResult& result) {
  std::string text = fmt::format("verdict {}\n", name_of(result.verdict));
  for (const Finding& finding : result.findings) {
    text += fmt::format("  {} {} scope={} direction={} links=[{}] hosts=[{}] part={}: {}\n", name_of(finding.severity),
                        name_of(finding.code), name_of(finding.scope),
                        finding.direction ? name_of(*finding.direction) : "-", list_some(finding.links),
                        list_some(finding.hosts), finding.part.value_or("-"), finding.summary);
  }
  for (const Gap& gap : result.not_covered) {
    text += gap.expected ? fmt::format("  not covered: {}: {}\n", gap.what, gap.why) : "";
  }
  return text;
}

}  // namespace fabric_probe
