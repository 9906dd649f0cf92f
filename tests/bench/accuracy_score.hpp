#pragma once

#include <array>
#include <cstddef>
#include <string>

#include "tests/bench/accuracy_cases.hpp"

namespace fabric_probe::bench {

struct Ratio {
  std::size_t part = 0;
  std::size_t whole = 0;

  void count(bool success) {
    part += success ? 1 : 0;
    ++whole;
  }
  void add(const Ratio& other) {
    part += other.part;
    whole += other.whole;
  }
  bool at_least(double share) const { return static_cast<double>(part) >= share * static_cast<double>(whole); }
  /// "99.5%", rounded down so that a miss never shows as 100%; "-" where nothing was counted.
  std::string text() const;
};

/// A rule that flags pairs, applied to the run's survey samples where healthy flows do not collide.
struct RuleScore {
  Ratio precision;  // flagged samples with an end in a faulty place
  Ratio recall;     // faults with such a sample
  Ratio alarms;     // runs with any flagged sample
};

struct Score {
  Ratio precision;                 // findings with the cause and place of a fault
  Ratio recall;                    // faults with a finding of their cause
  Ratio localisation;              // of those, in the right place and direction
  Ratio found;                     // faults with both
  Ratio exact;                     // runs with all faults found and nothing else said
  Ratio confirmed;                 // found faults with the severity `fault`
  std::array<RuleScore, 2> rules;  // 93% of the best; 30% off the median
  std::size_t links = 0;
  std::size_t faults_reported = 0;
  std::size_t suspects_reported = 0;
  std::size_t incomplete_runs = 0;
  std::size_t inseparable_runs = 0;  // left out of every figure
  std::string misses;                // the scenario and findings of each run that was not exact

  void add(const Score& other);
};

Score run_and_score(const Case& labelled);

}  // namespace fabric_probe::bench
