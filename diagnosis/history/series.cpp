#include "diagnosis/history/series.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>
#include <numeric>

#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

// Of the absolute value of a standard normal variable: its median, and the mean of its lowest four fifths.
constexpr double median_absolute_normal = 0.6745;
constexpr double trimmed_absolute_normal = 0.5585;
// The standard deviation of the difference between two medians of three such variables.
constexpr double level_difference_sigmas = 0.947;

struct MeasuredRates {
  std::vector<double> rates;
  std::vector<RunIndex> runs;

  explicit MeasuredRates(const RateSeries& series, float above = 0) {
    for (RunIndex run = 0; run < series.size(); ++run) {
      if (series[run] > above) {
        rates.push_back(series[run]);
        runs.push_back(run);
      }
    }
  }

  double level(std::size_t begin, std::size_t end) const {
    if (end - begin == 3) {  // nearly always, and far quicker
      return std::clamp(rates[begin], std::min(rates[begin + 1], rates[begin + 2]),
                        std::max(rates[begin + 1], rates[begin + 2]));
    }
    return median(
        {rates.begin() + static_cast<std::ptrdiff_t>(begin), rates.begin() + static_cast<std::ptrdiff_t>(end)});
  }

  /// The sizes of the changes from each run to the next, as shares.
  std::vector<double> jumps() const {
    std::vector<double> sizes;
    for (std::size_t at = 1; at < rates.size(); ++at) {
      sizes.push_back(std::abs(std::log(rates[at] / rates[at - 1])));
    }
    return sizes;
  }
};

/// Leaves out the largest jumps, so that a step or one bad night is not taken for noise.
double own_noise_share(const MeasuredRates& measured) {
  std::vector<double> jumps = measured.jumps();
  std::ranges::nth_element(jumps, jumps.begin() + std::ssize(jumps) * 4 / 5);
  jumps.resize(jumps.size() * 4 / 5);
  const double mean = std::accumulate(jumps.begin(), jumps.end(), 0.0) / static_cast<double>(jumps.size());
  return mean / trimmed_absolute_normal / std::numbers::sqrt2;
}

/// `sign` is 1 where more is better, else -1. `is_worse` holds one run's figure against the best level.
std::optional<LevelTrend> level_trend(const RateSeries& series, double sign, auto is_worse) {
  const MeasuredRates measured(series, std::numeric_limits<float>::lowest());
  const std::size_t count = measured.rates.size();
  if (count < runs_for_a_trend) {
    return std::nullopt;
  }
  LevelTrend trend{.recent = measured.level(count - runs_in_a_level, count)};
  for (std::size_t begin = 0; begin + runs_for_a_trend <= count; begin += runs_in_a_level) {
    const double level = measured.level(begin, begin + runs_in_a_level);
    if (begin == 0 || sign * level > sign * trend.earlier) {
      trend.earlier = level;
      trend.earlier_run = measured.runs[begin + 1];
    }
  }
  trend.worsening = std::ranges::all_of(std::span(measured.rates).last(runs_in_a_level),
                                        [&](double figure) { return is_worse(figure, trend.earlier); });
  return trend;
}

std::optional<RateStep> step_of_series(const RateSeries& series, RunIndex run) {
  const MeasuredRates measured(series);
  const std::size_t count = measured.rates.size();
  const std::size_t split = std::ranges::lower_bound(measured.runs, run) - measured.runs.begin();
  if (split == 0 || split == count) {
    return std::nullopt;
  }
  const std::size_t after = std::min(runs_in_a_level, count - split);
  const double before = measured.level(split - std::min(runs_in_a_level, split), split);
  return RateStep{measured.level(split, split + after) / before - 1, measured.level(count - after, count) / before - 1};
}

}  // namespace

double pooled_noise_share(std::span<const LinkHistory> links, RateSeries LinkHistory::* tx,
                          RateSeries LinkHistory::* rx) {
  constexpr std::size_t most_links_sampled = 4096;
  std::vector<double> jumps;
  for (std::size_t at = 0; at < links.size(); at += 1 + links.size() / most_links_sampled) {
    for (const RateSeries* series : {&(links[at].*tx), &(links[at].*rx)}) {
      std::ranges::copy(MeasuredRates(*series).jumps(), std::back_inserter(jumps));
    }
  }
  return jumps.empty() ? 0 : median(std::move(jumps)) / median_absolute_normal / std::numbers::sqrt2;
}

std::optional<RateTrend> rate_trend(const RateSeries& series, double pooled_noise, const Thresholds& thresholds) {
  const MeasuredRates measured(series);
  const std::size_t count = measured.rates.size();
  if (count < runs_for_a_trend) {
    return std::nullopt;
  }
  // The best level rather than the first: a link may have been mended since it was first seen.
  const std::size_t levels = count / runs_in_a_level - 1;
  std::size_t best = 0;
  double best_level = 0;
  for (std::size_t begin = 0; begin < levels * runs_in_a_level; begin += runs_in_a_level) {
    if (const double level = measured.level(begin, begin + runs_in_a_level); level > best_level) {
      best = begin;
      best_level = level;
    }
  }
  RateTrend trend{.earlier = {best_level},
                  .recent = {measured.level(count - runs_in_a_level, count)},
                  .earlier_run = measured.runs[best + 1],
                  .noise_share = std::max(pooled_noise, own_noise_share(measured))};
  // Choosing the best of many levels gives chance more tries, which the second term takes back.
  const double sigmas = std::sqrt(std::pow(thresholds.confirm_sigmas, 2) + 2 * std::log(static_cast<double>(levels)));
  const std::span rates(measured.rates);
  const double gap_share =
      1 - std::ranges::max(rates.last(runs_in_a_level)) / std::ranges::min(rates.subspan(best, runs_in_a_level));
  trend.decaying = trend.loss_share() >= thresholds.decay_share && gap_share >= thresholds.decay_share / 2 &&
                   trend.loss_share() >= sigmas * level_difference_sigmas * trend.noise_share;
  return trend;
}

std::optional<LevelTrend> retries_trend(const RateSeries& retries_per_s, const Thresholds& thresholds) {
  constexpr double least_growth = 10;  // a fabric's background of loss varies severalfold with its load
  return level_trend(retries_per_s, -1, [&](double now, double best) {
    return now > thresholds.retries_per_s && now >= least_growth * best;
  });
}

std::optional<LevelTrend> light_trend(const RateSeries& light_dbm, const Thresholds& thresholds) {
  return level_trend(light_dbm, 1,
                     [&](double now, double best) { return best - now > thresholds.lane_power_gap_db / 2; });
}

std::optional<RateStep> rate_step_at(const LinkHistory& link, RunIndex run) {
  const auto sample = static_cast<RunIndex>(std::ranges::lower_bound(link.sampled_in, run) - link.sampled_in.begin());
  const auto tx = step_of_series(link.tx, sample);
  const auto rx = step_of_series(link.rx, sample);
  if (!tx || !rx) {
    return tx ? tx : rx;
  }
  return std::abs(tx->change_share) >= std::abs(rx->change_share) ? tx : rx;
}

}  // namespace fabric_probe
