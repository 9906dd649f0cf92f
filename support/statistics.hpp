#pragma once

#include <vector>

namespace fabric_probe {

/// Interpolated. `values` must not be empty.
double quantile(std::vector<double> values, double share);

/// Not interpolated: the value at or below that rank, so that one outlier among two does not move it.
double quantile_below(std::vector<double> values, double share);

inline double median(std::vector<double> values) {
  return quantile(std::move(values), 0.5);
}

/// What the good members of a population achieve: the median of those no more than `tolerance` (a share) below its
/// upper quartile. Unlike the plain median, it holds when one of two rails is slow.
double typical_of_the_good(std::vector<double> values, double tolerance);

}  // namespace fabric_probe
