#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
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
  std::optional<Family> family;  // of its kinds, where it has them
  /// Prints its tables, and returns whether its targets are met.
  bool (*run)(const Campaign&);
};

std::span<const Section> sections();

}  // namespace fabric_probe::bench
