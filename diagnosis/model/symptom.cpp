#include "diagnosis/model/symptom.hpp"

#include <algorithm>
#include <cmath>

namespace fabric_probe {

double Symptom::contrast(const Level& a, const Level& b) const {
  Level both = a;
  both.add(b);
  if (noise == Noise::counts) {
    const auto deviance = [&](const Level& one) {
      return one.harm > 0 ? one.harm * one.weight * std::log(one.harm / both.harm) : 0;
    };
    return deviance(a) + deviance(b);
  }
  const double sigmas = (a.harm - b.harm) / scatter;
  return sigmas * sigmas / 2 * a.weight * b.weight / both.weight;
}

double Symptom::chance_by_noise(const Sample& sample, bool of_gpus) const {
  if (noise == Noise::counts) {
    constexpr double chance_of_a_stray_event = 0.05;
    return std::pow(chance_of_a_stray_event, sample.harm * sample.weight);
  }
  const double sigmas = sample.harm / (of_gpus ? std::max(scatter, gpu_scatter) : scatter);
  return std::exp(-sigmas * sigmas / 2);
}

double Symptom::stands_out_from(double shared_harm, bool of_gpus) const {
  // The error rates of healthy links differ by orders of magnitude, and not by a fixed amount.
  constexpr double usual_ratio_of_counts = 10;
  const double least = tolerance(of_gpus).one;
  return noise == Noise::counts ? std::max(least, shared_harm * usual_ratio_of_counts)
                                : least + std::max(shared_harm, 0.0);
}

Level Symptom::mildest(std::span<Level> levels) const {
  constexpr double least_contrast_nats = 7;
  std::ranges::sort(levels, {}, &Level::harm);
  while (true) {
    Level all;
    for (const Level& level : levels) {
      all.add(level);
    }
    std::size_t milder_count = 0;
    double best_nats = least_contrast_nats;
    Level milder;
    for (std::size_t count = 1; count < levels.size(); ++count) {
      milder.add(levels[count - 1]);
      const double weight = all.weight - milder.weight;
      const Level worse{(all.harm * all.weight - milder.harm * milder.weight) / weight, weight};
      // Sorting alone makes any two halves differ, so a split has to pay for the choice.
      const double nats = contrast(milder, worse);
      if (nats > best_nats && nats - cost_of_choosing(count, levels.size()) > best_nats) {
        best_nats = nats - cost_of_choosing(count, levels.size());
        milder_count = count;
      }
    }
    if (milder_count == 0) {
      return all;
    }
    levels = levels.first(milder_count);
  }
}

Symptom yes_or_no_symptom(Accidents accidents) {
  constexpr double negligible_scatter = 0.01;
  constexpr double half = 0.5;
  return {.accidents = accidents,
          .scatter = negligible_scatter,
          .links = {half, half},
          .gpus = {half, half},
          .route_tolerance = half};
}

double cost_of_choosing(std::size_t some, std::size_t all) {
  const auto term = [&](std::size_t count) {
    return count == 0 ? 0
                      : static_cast<double>(count) * std::log(static_cast<double>(all) / static_cast<double>(count));
  };
  return term(some) + term(all - some);
}

}  // namespace fabric_probe
