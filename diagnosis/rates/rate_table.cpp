#include "diagnosis/rates/rate_table.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

Gbps lowest_within_noise(Gbps best, double noise) {
  constexpr double least_band = 0.005;
  return best * (1 - std::max(4 * noise, least_band));
}

}  // namespace

RateTable::RateTable(std::vector<FlowEndpoint> all_ends, std::size_t judged, std::size_t link_count,
                     std::vector<Observation> all_observations, double slow_share)
    : ends(std::move(all_ends)),
      judged_ends(judged),
      observations(std::move(all_observations)),
      tolerance(slow_share),
      expected(ends.size() * 2, Gbps{1}),
      state(ends.size() * 2),
      first_host_end_(static_cast<EndIndex>(ends.size() - link_count)),
      of_side_(ends.size() * 2, [&](const auto& file) {
        for (std::uint32_t index = 0; index < observations.size(); ++index) {
          file(observations[index].sender, index);
          file(observations[index].receiver, index);
        }
      }) {
  noise = estimate_noise();
}

// From differences between samples of one side, which a slow link, switch or rail does not widen.
double RateTable::estimate_noise() const {
  constexpr double not_noise = 0.12;  // a collision or a bad partner
  constexpr std::size_t enough = 50'000;
  std::vector<double> differences;
  for (Side side = 0; side < judged_ends * 2 && differences.size() < enough; ++side) {
    const auto samples = of_side_[side];
    for (std::size_t at = 1; at < samples.size(); ++at) {
      if (observations[samples[at - 1]].congested || observations[samples[at]].congested) {
        continue;
      }
      const Gbps before = observations[samples[at - 1]].rate;
      const Gbps after = observations[samples[at]].rate;
      const double difference = std::abs(before.value - after.value) / std::max(before, after).value;
      differences.push_back(difference);
    }
  }
  if (differences.empty()) {
    return 0;
  }
  // The quantiles of the absolute difference of two normal samples, in standard deviations of one.
  constexpr double lower_quartile_sigmas = 0.3186 * std::numbers::sqrt2;
  constexpr double median_sigmas = 0.6745 * std::numbers::sqrt2;
  const double from_quartile = quantile(differences, 0.25) / lower_quartile_sigmas;
  const std::size_t all = differences.size();
  const std::size_t large = std::erase_if(differences, [](double difference) { return difference >= not_noise; });
  // Where most differences are large and even the small ones are not small, that is the noise.
  constexpr std::size_t enough_to_tell = 16;
  if (all >= enough_to_tell && large * 2 > all && from_quartile > not_noise / 2) {
    return from_quartile;
  }
  return differences.empty() ? 0 : median(std::move(differences)) / median_sigmas;
}

double RateTable::standard_error(std::size_t samples) const {
  // The noise is itself estimated, and poorly in a small job: lean towards not accusing.
  const double allowance = 1 + 2 / std::sqrt(static_cast<double>(observations.size() + 1));
  return noise * allowance / std::sqrt(static_cast<double>(std::max<std::size_t>(samples, 1)));
}

double RateTable::standard_error(std::size_t samples, const std::vector<double>& own_shares) const {
  // From the upper half only, so that one stalled sample cannot hide a steady shortfall.
  const double scatter = own_shares.empty() ? 0 : (std::ranges::max(own_shares) - median(own_shares)) / 2;
  return std::max(standard_error(samples), scatter / std::sqrt(static_cast<double>(std::max<std::size_t>(samples, 1))));
}

bool RateTable::only_filled_partner(const Observation& seen, Side side) const {
  const Side partner = seen.partner_of(side);
  return !is_as_fast(partner, side) && seen.rate >= expected[partner] * (1 - std::max(tolerance, 4 * noise));
}

std::optional<Level> RateTable::level(Side side, const ObservationTest& counts) const {
  std::optional<Gbps> best;
  for (const std::uint32_t index : of_side_[side]) {
    if (const Observation& seen = observations[index]; counts(seen)) {
      best = std::max(best.value_or(seen.rate), seen.rate);
    }
  }
  if (!best) {
    return std::nullopt;
  }
  const Gbps floor = lowest_within_noise(*best, noise);
  Level level;
  for (const std::uint32_t index : of_side_[side]) {
    const Observation& seen = observations[index];
    if (seen.rate >= floor && counts(seen) && !only_filled_partner(seen, side)) {
      level.rate = level.rate + seen.rate;
      ++level.samples;
    }
  }
  if (level.samples == 0) {
    return std::nullopt;
  }
  level.rate = level.rate * (1 / static_cast<double>(level.samples));
  return level;
}

Gbps mean_near_best(std::span<const Gbps> rates, double noise) {
  const Gbps floor = lowest_within_noise(std::ranges::max(rates), noise);
  Gbps sum;
  double count = 0;
  for (const Gbps rate : rates) {
    if (rate >= floor) {
      sum = sum + rate;
      ++count;
    }
  }
  return sum * (1 / count);
}

}  // namespace fabric_probe
