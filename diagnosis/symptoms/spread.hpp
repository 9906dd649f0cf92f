#pragma once

#include <cmath>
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

/// The standard deviation of one sample, from the differences between samples that follow each other at one end: a slow
/// link, switch or rail does not widen those.
class ScatterMeter {
 public:
  explicit ScatterMeter(std::size_t end_count) : last_(end_count, NAN), taken_(end_count) {}

  void add(const Route& route, double value);
  double scatter() const;

 private:
  std::vector<double> last_;  // by end
  std::vector<std::uint8_t> taken_;
  std::vector<double> differences_;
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
