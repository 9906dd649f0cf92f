#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <future>
#include <span>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "tests/bench/accuracy_cases.hpp"

namespace fabric_probe::bench {

struct Campaign {
  std::string seeds = "publication";
  std::uint32_t first = 0;
  std::uint32_t count = 200;
  std::uint32_t link_runs = 1'000'000;
  std::vector<std::string> sections;  // empty: all
  std::vector<std::string> kinds;     // empty: all
  bool show_misses = false;
};

struct Section {
  std::string_view name;
  std::vector<std::string_view> (*kinds)();  // null where it has none
  /// Prints its tables, and returns whether its targets are met.
  bool (*run)(const Campaign&);
};

std::span<const Section> sections();

std::uint64_t first_seed(const Campaign& campaign);

/// What `run` gives for each of that many seeds. It uses all cores; the results do not depend on how many there are.
template <typename Run>
auto for_each_seed(const Campaign& campaign, std::size_t count, Run run) {
  std::vector<decltype(run(std::uint64_t{}))> results(count);
  std::atomic<std::size_t> next = 0;
  std::vector<std::future<void>> workers(std::max(1U, std::thread::hardware_concurrency()));
  for (auto& worker : workers) {
    worker = std::async(std::launch::async, [&] {
      for (std::size_t index = next++; index < count; index = next++) {
        results[index] = run(first_seed(campaign) + index);
      }
    });
  }
  std::ranges::for_each(workers, &std::future<void>::get);
  return results;
}

/// Returns `met`.
bool print_target(bool met, std::string_view target);

}  // namespace fabric_probe::bench
