// What the MPI control plane costs the first rank, with every rank playing one simulated node over loopback TCP.
// Simulated flows take no time, so all that is left is coordination. Usage: bench_control_plane [RANKS]

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <ctime>
#include <filesystem>
#include <functional>

#include "diagnosis/diagnose.hpp"
#include "record/journal.hpp"
#include "runner/coordinator.hpp"
#include "runner/mpi/mpi_cluster.hpp"
#include "runner/mpi/ranks.hpp"
#include "support/text.hpp"
#include "tests/mpi/loopback.hpp"

namespace fabric_probe {
namespace {

constexpr int default_ranks = 128;
constexpr int rails = 8;

Seconds thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

struct StepCost {
  std::size_t calls = 0;
  Seconds wall{0};
  Seconds cpu{0};
};

class MeteredCluster final : public Cluster {
 public:
  explicit MeteredCluster(Cluster& inner) : inner_(inner) {}

  const std::vector<std::string>& hosts() const override { return inner_.hosts(); }
  Seconds now() const override { return inner_.now(); }

  std::vector<std::optional<Reply>> exchange(std::vector<Call> calls, Seconds timeout) override {
    const Stopwatch wall;
    const Seconds cpu_before = thread_cpu_time();
    auto replies = inner_.exchange(std::move(calls), timeout);
    steps_.push_back({replies.size(), wall.elapsed(), thread_cpu_time() - cpu_before});
    return replies;
  }

  void note_diagnosis(std::size_t flows) override { flows_judged_ += flows; }

  const std::vector<StepCost>& steps() const { return steps_; }
  std::size_t flows_judged() const { return flows_judged_; }

 private:
  Cluster& inner_;
  std::vector<StepCost> steps_;
  std::size_t flows_judged_ = 0;
};

Micros median_wall_of(std::vector<StepCost> steps) {
  std::ranges::sort(steps, {}, &StepCost::wall);
  return steps.at(steps.size() / 2).wall;
}

/// A step that asks one node for nothing, after a silence as long as a flow: the delay that sleeping adds.
Micros delay_of_an_empty_step(Cluster& cluster) {
  MeteredCluster metered(cluster);
  for (int repeat = 0; repeat < 15; ++repeat) {
    std::this_thread::sleep_for(std::chrono::milliseconds(200));
    metered.exchange({{1, PrepareRequest{}}}, Seconds(10));
  }
  return median_wall_of(metered.steps());
}

Seconds cpu_time_of(const std::function<void()>& work) {
  const Seconds before = thread_cpu_time();
  work();
  return thread_cpu_time() - before;
}

void print_costs(const RunRecord& record, const MeteredCluster& cluster, Seconds total_cpu) {
  const std::vector<StepCost>& steps = cluster.steps();
  StepCost sum;
  for (const StepCost& step : steps) {
    sum = {sum.calls + step.calls, sum.wall + step.wall, sum.cpu + step.cpu};
  }
  const auto nodes = static_cast<double>(record.nodes.size());
  fmt::print("SIMULATED nodes, real MPI: {} ranks, {} rails, {} flows, {} steps, verdict {}\n", record.nodes.size(),
             rails, record.flows.size(), steps.size(), name_of(diagnose(record).verdict));
  fmt::print("whole run, all ranks sharing {} cores  {:8.2f} s\n", std::thread::hardware_concurrency(),
             record.end->elapsed.count());
  fmt::print("median step                           {:8.1f} ms\n", median_wall_of(steps).count() / 1e3);
  fmt::print("first rank's CPU, per node            {:8.2f} ms\n", total_cpu.count() * 1e3 / nodes);
  fmt::print("  in messages, per step               {:8.2f} ms\n",
             sum.cpu.count() * 1e3 / static_cast<double>(steps.size()));
  fmt::print("  in messages, per node and step      {:8.1f} us\n",
             Micros(sum.cpu).count() / static_cast<double>(sum.calls));

  const Micros per_flow = cpu_time_of([&] { open_questions(record); }) / record.flows.size();
  const Seconds journal = cpu_time_of([&] { JournalWriter("/dev/null").catch_up(record); });
  fmt::print("writing the journal besides, per node {:8.2f} ms\n", journal.count() * 1e3 / nodes);
  fmt::print("judging, per flow                     {:8.1f} us\n", per_flow.count());
  fmt::print("all else, per node and step           {:8.1f} us\n",
             (Micros(total_cpu + journal - per_flow * cluster.flows_judged()) / sum.calls).count());
}

ExitCode coordinate_benchmark(const Launch& launch) {
  const RunHeader header{.source = Source::simulated, .settings = {.deadline = Seconds(240)}};
  const std::string scenario = fmt::format(R"({{"nodes": {}, "rails": {}}})", *launch.ranks, rails);
  const auto simulation = std::make_shared<Simulation>(scenario, "scenario");
  const JoinedJob joined = join_job(launch, {false, header.settings.deadline, scenario});
  StopFlag stop = false;
  MpiCluster cluster(*joined.world, one_rank_per_host(simulation->cluster().hosts()),
                     {simulation, &simulation->node(0)}, stop);

  MeteredCluster metered(cluster);
  const Seconds cpu_before = thread_cpu_time();
  const RunRecord record =
      run_probe(metered, header, simulation->fabric_map(), [](const RunRecord&, const Progress&) {});
  print_costs(record, metered, thread_cpu_time() - cpu_before);
  fmt::print("waking one idle node, median          {:8.1f} ms\n", delay_of_an_empty_step(cluster).count() / 1e3);

  const Farewell farewell{record.lost_nodes.empty() ? ExitCode::healthy : ExitCode::incomplete, true};
  cluster.dismiss({}, farewell);
  return leave_job(*joined.world, farewell);
}

ExitCode start_under_mpirun(std::span<char*> arguments) {
  const auto ranks = arguments.empty() ? default_ranks : parse_unsigned(arguments.front());
  if (!ranks || *ranks < 2 || arguments.size() > 1) {
    fmt::print(stderr, "Usage: bench_control_plane [RANKS]   (2 or more; default {})\n", default_ranks);
    return ExitCode::usage;
  }
  std::vector<std::string> words = loopback_mpirun();
  words.insert(words.end(), {"-np", std::to_string(*ranks), std::filesystem::read_symlink("/proc/self/exe")});
  std::vector<char*> pointers(words.size() + 1);
  std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
  execv(pointers.front(), pointers.data());
  fmt::print(stderr, "cannot start {}\n", words.front());
  return ExitCode::incomplete;
}

ExitCode run_control_plane_benchmark(std::span<char*> arguments) {
  const Launch launch = this_launch();
  if (!launch.may_have_peers()) {
    return start_under_mpirun(arguments);
  }
  return launch.is_first() ? coordinate_benchmark(launch) : run_other_rank(launch);
}

}  // namespace
}  // namespace fabric_probe

int main(int argc, char** argv) {
  return static_cast<int>(fabric_probe::run_control_plane_benchmark(std::span(argv + 1, argv + argc)));
}
