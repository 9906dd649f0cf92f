#pragma once

#include <cstddef>
#include <optional>
#include <span>

#include "record/history.hpp"
#include "record/thresholds.hpp"

namespace fabric_probe {

/// A level is the median of this many runs in a row, so that one odd run moves nothing.
inline constexpr std::size_t runs_in_a_level = 3;
inline constexpr std::size_t runs_for_a_trend = 2 * runs_in_a_level;

/// The run-to-run standard deviation of the typical link, as a share. 0 where no link was measured twice.
double pooled_noise_share(std::span<const LinkHistory> links, RateSeries LinkHistory::* tx,
                          RateSeries LinkHistory::* rx);

/// Absent with too few measured runs. A link's own noise counts where it is above the pooled one. Here and below,
/// `earlier_run` is an index into the series.
std::optional<RateTrend> rate_trend(const RateSeries& series, double pooled_noise, const Thresholds& thresholds);

/// Worsening once each of the last three runs is above `retries-per-s`, and ten times the link's best level.
std::optional<LevelTrend> retries_trend(const RateSeries& retries_per_s, const Thresholds& thresholds);
/// Worsening once each of the last three runs is half of `lane-power-gap-db` below the link's best level.
std::optional<LevelTrend> light_trend(const RateSeries& light_dbm, const Thresholds& thresholds);

struct RateStep {
  double change_share;   // from the level before the run to the level that starts with it
  double lasting_share;  // from the same level to the latest one
};

/// In the direction that moved more. Absent unless the link was measured both before the run and since.
std::optional<RateStep> rate_step_at(const LinkHistory& link, RunIndex run);

}  // namespace fabric_probe
