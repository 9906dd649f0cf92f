#include "diagnosis/symptoms/spread.hpp"

#include <algorithm>
#include <numbers>
#include <utility>

#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

/// Keeps samples that are exactly equal from making every other one infinitely far off.
constexpr double least_scatter = 0.001;
constexpr double clipping_sigmas = 4;

/// Keeps the magnitudes within `clipping_sigmas` of a first guess, and widens for as long as that takes in more.
/// Returns their root mean square.
double clip(std::vector<double>& magnitudes, double first_guess) {
  std::ranges::sort(magnitudes);
  double sum = 0;
  std::size_t count = 0;
  const auto root_mean_square = [&] { return count > 0 ? std::sqrt(sum / static_cast<double>(count)) : 0; };
  for (; count < magnitudes.size() && magnitudes[count] <= clipping_sigmas * std::max(first_guess, root_mean_square());
       ++count) {
    sum += magnitudes[count] * magnitudes[count];
  }
  magnitudes.resize(count);
  return root_mean_square();
}

/// No more than the median implies, so that the few parts which trail a tight population do not hide one that is far
/// behind them.
double spread_of_one_side(std::vector<double> magnitudes, double first_guess) {
  constexpr double median_sigmas = 0.6745;  // of the magnitude of a normal sample
  const double root_mean_square = clip(magnitudes, first_guess);
  return magnitudes.empty() ? 0 : std::min(root_mean_square, median(std::move(magnitudes)) / median_sigmas);
}

}  // namespace

void ScatterMeter::add(const Route& route, double value) {
  constexpr std::size_t enough = 100'000;
  // A run begins between neighbours. The pairs that a nightly run adds mostly share uplinks.
  constexpr std::size_t most_at_an_end = 6;
  constexpr double not_noise = 0.12;
  for (std::size_t slot = 0; slot < route.ends.size() && differences_.size() < enough; ++slot) {
    End& end = ends_[route.ends.at(slot)];
    if (++end.samples > most_at_an_end) {
      continue;
    }
    if (const auto same_way = std::exchange(end.last.at(slot), value)) {
      differences_.push_back(std::abs(value - *same_way) / std::numbers::sqrt2);
    } else if (const auto other_way = end.last.at(1 - slot); other_way && std::abs(value - *other_way) < not_noise) {
      between_directions_.push_back(std::abs(value - *other_way) / std::numbers::sqrt2);
    }
  }
}

double ScatterMeter::scatter() const {
  constexpr double lower_quartile_sigmas = 0.3186;  // of the magnitude of a normal sample
  constexpr std::size_t enough = 8;
  std::vector<double> usual = differences_.size() >= enough ? differences_ : between_directions_;
  if (usual.empty()) {
    return least_scatter;
  }
  const double first_guess = quantile_below(usual, 0.25) / lower_quartile_sigmas;
  return std::max(least_scatter, clip(usual, first_guess));
}

double spread_of(std::span<const double> harms, double scatter, double samples_each) {
  // A flow runs at the least of its two ends, so only the slow side shows the whole spread.
  std::vector<double> slow_side;
  std::vector<double> fast_side;
  for (const double harm : harms) {
    (harm > 0 ? slow_side : fast_side).push_back(std::abs(harm));
  }
  const double fast_spread = spread_of_one_side(std::move(fast_side), scatter);
  const double seen = std::max(fast_spread, spread_of_one_side(std::move(slow_side), std::max(fast_spread, scatter)));
  // Part of that is the scatter of each part's few samples, and a suspect's retests will average some of it out.
  const double retests = retests_near_the_tolerance;
  const double averaged_out = scatter * scatter * (1 / samples_each - 1 / (samples_each + retests));
  return std::sqrt(std::max(seen * seen - averaged_out, seen * seen * samples_each / (samples_each + retests)));
}

Tolerance tolerance_for(double least_harm, double most_healthy_harm, double spread, std::size_t count, double sigmas) {
  constexpr double prior_freedom = 8;  // published spreads are narrow, which is worth a few more parts
  const double freedom = static_cast<double>(count) + prior_freedom;
  const double student_sigmas = std::sqrt(freedom * std::expm1(std::min(sigmas * sigmas / freedom, 100.0)));
  const double standing_out = std::max(sigmas * spread, std::min(student_sigmas * spread, most_healthy_harm));
  const double one = std::max(least_harm, std::min(standing_out, harm_past_any_spread));
  return {one, std::max(least_harm, one / 2)};
}

double mean_near_best(std::span<const double> rates, double scatter) {
  constexpr double least_band = 0.005;
  const double floor = std::ranges::max(rates) * std::exp(-std::max(clipping_sigmas * scatter, least_band));
  Level mean;
  for (const double rate : rates) {
    if (rate >= floor) {
      mean.add({rate, 1});
    }
  }
  return mean.harm;
}

}  // namespace fabric_probe
