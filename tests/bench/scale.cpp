// The cost of the scheduler and of diagnosis as the cluster grows. The argument is the node count, at 8 rails.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include "diagnosis/diagnose.hpp"
#include "probes/sim/simulation.hpp"
#include "runner/coordinator.hpp"
#include "runner/schedule/schedule.hpp"
#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe::bench {
namespace {

std::string scenario_with_two_faults(const benchmark::State& state) {
  return fmt::format(R"({{"nodes": {}, "faults": [{{"kind": "loss", "link": "n7:mlx5_3:1", "value": 0.0001}},)"
                     R"({{"kind": "switch", "switch": "leaf5-1", "value": 0.7}}]}})",
                     state.range(0));
}

void count_links(benchmark::State& state, const RunRecord& record) {
  state.SetComplexityN(state.range(0));
  state.counters["links"] =
      benchmark::Counter(static_cast<double>(record.links.size()), benchmark::Counter::kIsIterationInvariantRate);
}

void schedule(benchmark::State& state) {
  Simulation simulation(scenario_with_two_faults(state), "scenario");
  const RunRecord record = plan_probe(simulation.cluster(), {}, simulation.fabric_map()).record;
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(make_schedule(record, Layout(record), survey_duration(record)));
  }
  count_links(state, record);
}

void diagnosis(benchmark::State& state) {
  const RunRecord record = simulate_run(scenario_with_two_faults(state)).record;
  for ([[maybe_unused]] auto iteration : state) {
    benchmark::DoNotOptimize(diagnose(record));
  }
  count_links(state, record);
}

void cluster_sizes(benchmark::internal::Benchmark* timed) {
  timed->RangeMultiplier(4)->Range(64, 16384)->Unit(benchmark::kMillisecond)->Complexity(benchmark::oN);
}

BENCHMARK(schedule)->Apply(cluster_sizes);
BENCHMARK(diagnosis)->Apply(cluster_sizes);

}  // namespace
}  // namespace fabric_probe::bench
