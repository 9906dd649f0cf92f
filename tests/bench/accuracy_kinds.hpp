#pragma once

#include <span>

#include "tests/bench/accuracy_cases.hpp"

namespace fabric_probe::bench {

/// Draws the place and size of one fault, and writes its label.
struct Maker {
  sim::Dice& dice;
  Case& made;
  Sizes sizes = Sizes::clear;
  int node = dice.below(made.layout.nodes);
  int rail = dice.below(made.layout.rails);
  Direction direction = one_of(dice, {Direction::tx, Direction::rx, Direction::both});
  double deficit = sizes == Sizes::clear ? log_uniform(dice, 0.05, 0.95) : log_uniform(dice, 0.02, 0.08);
  double loss = sizes == Sizes::clear ? log_uniform(dice, 3e-5, 0.03) : log_uniform(dice, 5e-7, 3e-5);

  // `more` holds further fields of the fault, each after a comma.
  Label link(std::string_view kind, FindingCode code, const std::string& more = "",
             std::vector<Scope> scopes = {Scope::link}) const;
  /// A fault of the cable that only flows show, in `direction` or else in both.
  Label cable(std::string_view kind, FindingCode code, const std::string& more, bool directed = true) const;
  Label host(std::string_view kind, FindingCode code, const std::string& more = "") const;
  Label leaf(std::string_view kind, FindingCode code, const std::string& more = "") const;
  Label whole_rail(std::string_view kind, FindingCode code, const std::string& more) const;
  Label uplink(std::string_view kind, const std::string& more) const;
  Label spine(std::string_view kind, const std::string& more) const;

  Label slow_link(const std::string& more = "") const;
  Label lossy_link(const std::string& more = "") const;

  std::string slowed() const;
  std::string losing() const;
  std::string one_way() const;
  /// Within the first rounds of a pre-job run.
  std::string some_time() const;
};

enum Traits : unsigned {
  plain = 0,
  combines = 1,  // may be one of five at once
  sized = 2      // follows `deficit` or `loss` down to the thresholds
};

struct CaseKind {
  std::string_view name;
  Family family;
  unsigned traits;
  Label (*make)(Maker&);
};

std::span<const CaseKind> case_table();

}  // namespace fabric_probe::bench
