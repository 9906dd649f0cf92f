#include "probes/gpu/copy_rates.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <mutex>

namespace fabric_probe {
namespace {

constexpr std::size_t first_copy_bytes = std::size_t{1} << 20;
constexpr std::size_t largest_copy_bytes = std::size_t{32} << 20;
/// Long enough for an idle GPU to raise its link to full speed.
constexpr Seconds copy_timing_budget{0.025};

/// The best of repeated copies, which grow until the cost of the call itself no longer shows.
Gbps best_copy_rate(const std::function<void(std::size_t bytes)>& copy) {
  Gbps best;
  std::size_t bytes = first_copy_bytes;
  Seconds spent{0};
  for (int copies = 0; copies < 3 || spent < copy_timing_budget; ++copies) {
    const auto started = std::chrono::steady_clock::now();
    copy(bytes);
    const Seconds took = std::chrono::steady_clock::now() - started;
    spent += took;
    best = std::max(best, rate_of(bytes, took));
    if (took < copy_timing_budget / 20) {
      bytes = std::min(bytes * 2, largest_copy_bytes);
    }
  }
  return best;
}

}  // namespace

CopyRates measure_copy_rates(const CudaGpu& gpu) {
  const auto host = gpu.allocate_pinned(largest_copy_bytes);
  const auto device = gpu.allocate(largest_copy_bytes);
  static std::mutex turn;
  const std::scoped_lock lock(turn);
  return {.to_gpu = best_copy_rate([&](std::size_t bytes) { device->upload(host->bytes().first(bytes)); }),
          .from_gpu = best_copy_rate([&](std::size_t bytes) { device->download(host->bytes().first(bytes)); })};
}

}  // namespace fabric_probe
