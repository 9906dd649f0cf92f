#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numbers>

namespace fabric_probe::sim {

/// SplitMix64, keyed, so that both ends of a flow draw the same numbers in any process and in any order. The
/// distributions of <random> would not do: their results differ between standard libraries.
class Dice {
 public:
  template <typename... Keys>
  explicit Dice(std::uint64_t seed, Keys... keys) : state_(seed) {
    ((state_ = next() ^ static_cast<std::uint64_t>(keys)), ...);
  }

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e37'79b9'7f4a'7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58'476d'1ce4'e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d0'49bb'1331'11eb;
    return bits ^ (bits >> 31);
  }

  int below(int count) { return static_cast<int>(next() % static_cast<std::uint64_t>(count)); }

  /// In (0, 1].
  double uniform() { return static_cast<double>((next() >> 11) + 1) * 0x1p-53; }

  /// With a mean of 1.
  double exponential() { return -std::log(uniform()); }

  double gaussian() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }

  std::uint64_t poisson(double mean) {
    if (mean <= 0) {
      return 0;
    }
    if (mean > 50) {
      return static_cast<std::uint64_t>(std::max(0.0, std::round(mean + std::sqrt(mean) * gaussian())));
    }
    std::uint64_t count = 0;
    double elapsed = exponential();
    while (elapsed < mean) {
      ++count;
      elapsed += exponential();
    }
    return count;
  }

 private:
  std::uint64_t state_;
};

/// The first key of each use, which keeps their numbers apart.
enum class Draw {
  route,
  intermittent,
  noise,
  events,
  history,
  gpu_copy,
  seat,
  link,
  gpu,
  socket,
  leaf,
  uneven,
  burst,
  waiting,
  trace,
  switch_counters
};

}  // namespace fabric_probe::sim
