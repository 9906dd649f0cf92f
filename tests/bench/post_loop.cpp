// The sender's real post-and-poll loop, against verbs that read each work request and complete it at once.

#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <iostream>

#include "probes/verbs/bandwidth_test.hpp"
#include "tests/doubles/verbs_double.hpp"

namespace fabric_probe {
namespace {

constexpr std::uint32_t bench_message_bytes = 4096;
/// 800 Gb/s in messages of that size.
constexpr double target_requests_per_s = 25e6;

struct NullAdapter {
  std::array<std::uint64_t, 1024> signalled{};
  std::uint64_t completed = 0;
  std::uint64_t polled = 0;
  std::uint64_t requests = 0;
};
NullAdapter null_adapter;
bool missed_target = false;

int null_post(ibv_qp* /*queue_pair*/, ibv_send_wr* request, ibv_send_wr** /*refused*/) {
  for (; request != nullptr; request = request->next) {
    benchmark::DoNotOptimize(request->sg_list->addr + request->wr.rdma.remote_addr);
    ++null_adapter.requests;
    if ((request->send_flags & IBV_SEND_SIGNALED) != 0) {
      null_adapter.signalled[null_adapter.completed++ % null_adapter.signalled.size()] = request->wr_id;
    }
  }
  return 0;
}

/// One completion a poll: the loop's worst case, and what a real adapter mostly gives.
int null_poll(ibv_cq* /*queue*/, int /*most*/, ibv_wc* entries) {
  if (null_adapter.polled == null_adapter.completed) {
    return 0;
  }
  entries[0] = {.wr_id = null_adapter.signalled[null_adapter.polled++ % null_adapter.signalled.size()]};
  return 1;
}

void post_loop(benchmark::State& state) {
  VerbsDouble fabric;
  const auto verbs = fabric.add_host({.ports = {{.device = "null"}}});
  RdmaDevice device(*verbs, {.device = "null"});
  device.context()->ops.post_send = null_post;
  device.context()->ops.poll_cq = null_poll;
  CompletionQueue completions(device, 1);
  ibv_qp queue_pair{.context = device.context()};
  const std::vector<ibv_qp*> queue_pairs(static_cast<std::size_t>(state.range(0)), &queue_pair);
  const PaceLimits limits{.mtu_bytes = 4096,
                          .buffer_bytes = std::size_t{4} << 20,
                          .queue_pairs = static_cast<std::uint32_t>(queue_pairs.size()),
                          .send_queue_depth = 256,
                          .duration = Seconds{0.5},
                          .message_bytes = bench_message_bytes};
  const std::atomic<bool> interrupted = false;
  const WaitRules rules{.deadline = after(FlowClock::now(), Seconds{60}), .interrupted = &interrupted};

  null_adapter = {};
  double best_requests_per_s = 0;
  for ([[maybe_unused]] auto iteration : state) {
    WritePump pump(queue_pairs, {.bytes = limits.buffer_bytes}, limits.mtu_bytes);
    const Throughput timed = test_bandwidth(pump, completions, limits, rules, [] {});
    best_requests_per_s = std::max(best_requests_per_s, bytes_in(timed.rate, Seconds{1}) / bench_message_bytes);
  }
  state.SetItemsProcessed(static_cast<std::int64_t>(null_adapter.requests));
  missed_target = missed_target || best_requests_per_s < target_requests_per_s;
}
BENCHMARK(post_loop)->ArgName("qps")->Arg(1)->Arg(2)->Arg(8)->Iterations(3)->Unit(benchmark::kMillisecond);

}  // namespace
}  // namespace fabric_probe

int main(int argc, char** argv) {
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) {
    return 64;
  }
  benchmark::RunSpecifiedBenchmarks();
  if (fabric_probe::missed_target) {
    std::cerr << "missed the target of 25 million work requests a second\n";
  }
  return fabric_probe::missed_target ? 1 : 0;
}
