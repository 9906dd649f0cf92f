#pragma once

#include <cmath>
#include <optional>
#include <span>
#include <vector>

#include "diagnosis/model/symptom.hpp"

// How much healthy samples and healthy parts differ, measured in a run that may also hold faults and collisions.

namespace fabric_probe {

/// A share of the rate that is lost, as harm, and back.
inline double harm_of_shortfall(double share) {
  return -std::log1p(-share);
}
inline double shortfall_of_harm(double harm) {
  return -std::expm1(-harm);
}

/// A quarter of the rate. A population that spreads this far is itself the fault, and excuses no part.
inline constexpr double harm_past_any_spread = 0.288;

/// The standard deviation of one sample, from the differences between samples that follow each other in one direction
/// of one end: a slow link, switch or rail does not widen those.
class ScatterMeter {
 public:
  explicit ScatterMeter(std::size_t end_count) : ends_(end_count) {}

  /// `value` is a logarithm.
  void add(const Route& route, double value);
  double scatter() const;

 private:
  struct End {
    std::array<std::optional<double>, 2> last;  // by FlowRole
    std::size_t samples = 0;
  };

  std::vector<End> ends_;
  std::vector<double> differences_;
  std::vector<double> between_directions_;  // for a job too small to repeat a direction
};

/// The standard deviation of healthy parts, from each one's harm against its typical peer. It takes in the harm that
/// shades into the rest, and stops at a gap. `harms` must not be empty.
double spread_of(std::span<const double> harms, double scatter, double samples_each);

/// The least harm that stands out by `sigmas` from a spread measured on `count` parts, and is at least `least_harm`.
/// Few parts can be alike by chance, so they are held to more, up to the `most_healthy_harm` that any healthy part
/// shows.
Tolerance tolerance_for(double least_harm, double most_healthy_harm, double spread, std::size_t count, double sigmas);

/// The mean of the rates that scatter alone could have put below the highest. `rates` must not be empty.
double mean_near_best(std::span<const double> rates, double scatter);

}  // namespace fabric_probe
