#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/result.hpp"
#include "record/settings.hpp"
#include "tests/bench/accuracy_layout.hpp"

// Random scenarios with their right answers. A label follows from the fault that was put in, never from a result.

namespace fabric_probe::bench {

struct Label {
  std::string fault;  // its JSON
  sim::Place place;
  std::vector<FindingCode> codes;  // any of these
  std::vector<Scope> scopes;       // empty leaves it open
  std::vector<std::string> links;  // empty leaves it open, within the host
  std::vector<std::string> parts;  // each is named in the finding's `part`; empty leaves it open
  std::optional<Direction> direction;
  Severity least = Severity::fault;
  // Its size, where a run's sensitivity speaks of it.
  std::optional<double> slow_share;
  std::optional<double> loss_per_packet;
  bool is_steady = true;  // the sensitivity speaks of steady harm only
};

struct Case {
  Layout layout;
  std::vector<Label> labels;
  Profile profile = Profile::prejob;
  bool with_baseline = false;
  bool expects_rate = false;
  bool separable = true;  // false where no flow of this job can tell the part from another
  bool between_switches = false;

  std::string scenario() const;
  /// The same cluster on another day, with no fault.
  std::string healthy_scenario() const;
};

/// Where a kind's answer comes from.
enum class Family {
  inferred,         // from comparing flows
  read_back,        // a state, setting or counter that a host reports
  between_switches  // no host is to blame
};

enum class Sizes { clear, at_the_thresholds };

/// With `at_the_thresholds`, only the kinds that have a size.
std::vector<std::string_view> case_kinds(Family family, Sizes sizes = Sizes::clear);

Case single_fault_case(std::string_view kind, Sizes sizes, std::uint64_t seed);
Case five_fault_case(std::uint64_t seed);
/// 2-10% of the links are slow or lossy.
Case many_fault_case(std::uint64_t seed);
Case healthy_case(bool vm, std::uint64_t seed);
/// One link of a tidy fabric of 16 nodes by 4 rails, with `kind` "slow" or "loss" in one direction.
Case least_harm_case(std::string_view kind, double harm, double noise, std::uint64_t seed);

}  // namespace fabric_probe::bench
