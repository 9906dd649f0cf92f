#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <vector>

#include "tests/bench/accuracy_cases.hpp"

namespace fabric_probe::bench {

struct Ratio {
  std::size_t part = 0;
  std::size_t whole = 0;

  void count(bool success) {
    part += success ? 1 : 0;
    ++whole;
  }
  bool at_least(double share) const { return static_cast<double>(part) >= share * static_cast<double>(whole); }
  /// "99.5%", rounded down so that a miss never shows as 100%; "-" where nothing was counted.
  std::string text() const;
};

/// A fault's size beside the sensitivity that its run stated. A fault that has no size is above any.
enum class Reach { above, below, unstated };

/// A rule that only flags pairs, applied to the run's survey samples.
struct RuleGrade {
  bool flags_any = false;
  bool flags_the_fault = false;  // a sample with an end in the first fault's place
};

/// One run against its labels.
struct Grade {
  bool separable = true;
  bool has_map = true;
  bool scattered = false;
  Reach reach = Reach::above;
  Sensitivity stated;
  std::size_t links = 0;
  std::size_t faults = 0;          // put in
  std::size_t located = 0;         // of those, with their cause, place, part and direction, if only as a suspect
  std::size_t confirmed = 0;       // and at the severity that they deserve
  std::size_t other_faults = 0;    // findings that match no label, by severity
  std::size_t other_suspects = 0;  // notes of congestion aside: healthy flows collide too
  std::size_t other_notes = 0;
  Severity worst_on_healthy_host = Severity::note;  // of the findings that name a link or host with no fault
  bool noticed = false;                             // the verdict is not `healthy`, or a note has the right cause
  bool incomplete = false;
  std::vector<RuleGrade> rules;  // 93% of the best, and 30% off the median; empty where healthy flows collide
  std::string miss;              // the scenario and findings, where the answer was not the right one

  std::size_t others() const { return other_faults + other_suspects + other_notes; }
  bool exact() const { return confirmed == faults && others() == 0; }
  bool exact_but_for_severity() const { return located == faults && others() == 0; }
  bool blames_healthy_host() const { return worst_on_healthy_host > Severity::note; }
};

Grade run_and_grade(const Case& labelled);

}  // namespace fabric_probe::bench
