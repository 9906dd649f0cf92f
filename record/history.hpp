#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/result.hpp"

namespace fabric_probe {

using RunIndex = std::uint32_t;  // into History::runs

struct PastRun {
  std::string name;
  UtcTime started;
  Verdict verdict = Verdict::incomplete;
  std::size_t link_count = 0;
  std::size_t finding_count = 0;  // notes aside
  std::optional<Gbps> median_rate;
};

/// One direction of a link in Gb/s, by RunIndex, and NaN where unmeasured. Floats, since there are tens of millions.
using RateSeries = std::vector<float>;

/// How one direction of a link has moved: from its best three runs in a row to its last three.
struct RateTrend {
  Gbps earlier;
  Gbps recent;
  RunIndex earlier_run = 0;  // the middle one of the three
  double noise_share = 0;    // standard deviation from run to run
  bool decaying = false;

  double loss_share() const { return 1 - recent / earlier; }
};

enum class Trend { too_few_runs, steady, decaying };
constexpr auto spellings(Trend) {
  return std::array{"too-few-runs", "steady", "decaying"};
}

/// One port through the runs, under the name and in the place that it last had.
struct LinkHistory {
  std::uint64_t guid = 0;
  std::string id;
  std::string host;
  int rail = 0;
  std::string switch_name;
  std::vector<std::string> former_ids;
  LinkStatus last_status = LinkStatus::untested;
  RunIndex last_run = 0;
  std::size_t run_count = 0;
  bool replaced = false;  // another port has taken its name since
  RateSeries tx;
  RateSeries rx;
  std::optional<RateTrend> tx_trend;
  std::optional<RateTrend> rx_trend;
  std::vector<RunIndex> blamed_in;
  std::size_t episodes = 0;  // spells of blame with a clean run between them
  FindingCode last_code = FindingCode::slow;
  bool repeat_offender = false;

  /// The direction that decays, else the one that lost more.
  const std::optional<RateTrend>& worse_trend() const {
    if (!tx_trend || !rx_trend) {
      return tx_trend ? tx_trend : rx_trend;
    }
    const auto badness = [](const RateTrend& trend) { return std::pair(trend.decaying, trend.loss_share()); };
    return badness(*tx_trend) >= badness(*rx_trend) ? tx_trend : rx_trend;
  }

  Trend trend() const {
    const auto& worse = worse_trend();
    if (!worse) {
      return Trend::too_few_runs;
    }
    return worse->decaying ? Trend::decaying : Trend::steady;
  }
};

struct VersionStep {
  std::string component;  // "firmware", "driver", "kernel" or "gpu-driver"
  std::string from;
  std::string to;

  friend auto operator<=>(const VersionStep&, const VersionStep&) = default;
};

/// "firmware 28.39 -> 28.41, kernel 6.1 -> 6.5".
inline std::string to_text(const std::vector<VersionStep>& steps) {
  std::string text;
  for (const VersionStep& step : steps) {
    text += (text.empty() ? "" : ", ") + step.component + " " + step.from + " -> " + step.to;
  }
  return text;
}

/// The links whose software changed in the same way before the same run.
struct VersionChange {
  RunIndex run = 0;  // the first with the new versions
  std::vector<VersionStep> steps;
  std::vector<std::string> hosts;
  std::size_t link_count = 0;
  std::size_t newly_blamed = 0;             // of those links, in that run
  std::optional<double> rate_change_share;  // beyond what the unchanged links did; negative is slower
  bool rate_moved = false;                  // by enough to matter, and to stand out from the noise
};

/// What became of a finding between the last two runs. `unchecked`: the last run did not test its place.
enum class FindingNews { fresh, cleared, unchecked };
constexpr auto spellings(FindingNews) {
  return std::array{"new", "cleared", "unchecked"};
}

struct FindingChange {
  FindingNews news = FindingNews::fresh;
  Finding finding;
};

struct History {
  RunResult result;                // the last run's, with the findings of the trends added
  std::vector<PastRun> runs;       // oldest first
  std::vector<LinkHistory> links;  // worst first
  std::vector<FindingChange> since_last_run;
  std::vector<VersionChange> version_changes;  // oldest first
};

}  // namespace fabric_probe
