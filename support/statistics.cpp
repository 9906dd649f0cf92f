#include "support/statistics.hpp"

#include <algorithm>
#include <cstddef>

namespace fabric_probe {

double quantile(std::vector<double> values, double share) {
  const double rank = share * static_cast<double>(values.size() - 1);
  const auto below = static_cast<std::ptrdiff_t>(rank);
  const auto at = values.begin() + below;
  std::nth_element(values.begin(), at, values.end());
  if (at + 1 == values.end()) {
    return *at;
  }
  return *at + (rank - static_cast<double>(below)) * (*std::min_element(at + 1, values.end()) - *at);
}

double quantile_below(std::vector<double> values, double share) {
  const auto chosen = values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, chosen);
  return *chosen;
}

double typical_of_the_good(std::vector<double> values, double tolerance) {
  const double floor = quantile(values, 0.75) * (1 - tolerance);
  std::erase_if(values, [floor](double value) { return value < floor; });
  return median(std::move(values));
}

}  // namespace fabric_probe
