#pragma once

#include <cstddef>

#include "record/pairs_csv.hpp"
#include "record/result.hpp"

namespace fabric_probe {

struct PairsVerdict {
  RunResult result;
  std::size_t shown_test = 0;  // the one whose rates the links carry, since those of different tests do not compare
};

/// Judges each test apart, and joins the results. A finding says which tests it comes from, and a link has its worst
/// status in any.
PairsVerdict diagnose_pairs(const PairResults& pairs);

}  // namespace fabric_probe
