#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/result.hpp"
#include "record/settings.hpp"

namespace fabric_probe {

using RunIndex = std::uint32_t;  // into History::runs

struct PastRun {
  std::string name;
  UtcTime started;
  Verdict verdict = Verdict::incomplete;
  std::size_t link_count = 0;
  std::size_t finding_count = 0;  // notes aside
  std::optional<Gbps> median_rate;
  Profile profile = Profile::prejob;
  bool checks_links = false;  // it was made with --link
};

/// One figure of a link in each of its samples, and NaN where unmeasured. Floats, since there are tens of millions.
/// It may end before the samples do.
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

/// How a link's retries or light have moved: from their best three runs in a row to their last three.
struct LevelTrend {
  double earlier = 0;
  double recent = 0;
  RunIndex earlier_run = 0;
  bool worsening = false;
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
  LinkStatus last_status = LinkStatus::untested;  // in its last test
  RunIndex last_run = 0;                          // that had it
  std::optional<RunIndex> last_tested;
  bool has_open_fault = false;
  std::size_t run_count = 0;
  bool replaced = false;             // another port has taken its name since
  std::vector<RunIndex> sampled_in;  // the runs behind the series
  RateSeries tx;                     // Gb/s, like the next three
  RateSeries rx;
  RateSeries gpu_tx;
  RateSeries gpu_rx;
  RateSeries retries_per_s;
  RateSeries light_dbm;  // of the dimmest lane, since the cable was last changed
  std::optional<RateTrend> tx_trend;
  std::optional<RateTrend> rx_trend;
  std::optional<RateTrend> gpu_tx_trend;
  std::optional<RateTrend> gpu_rx_trend;
  std::optional<LevelTrend> retries_trend;
  std::optional<LevelTrend> light_trend;
  std::vector<RunIndex> blamed_in;
  std::size_t episodes = 0;  // spells of blame with a clean run between them
  FindingCode last_code = FindingCode::slow;
  bool repeat_offender = false;

  /// The direction that decays, else the one that lost more.
  static const std::optional<RateTrend>& worse_of(const std::optional<RateTrend>& sending,
                                                  const std::optional<RateTrend>& receiving) {
    if (!sending || !receiving) {
      return sending ? sending : receiving;
    }
    const auto badness = [](const RateTrend& trend) { return std::pair(trend.decaying, trend.loss_share()); };
    return badness(*sending) >= badness(*receiving) ? sending : receiving;
  }
  const std::optional<RateTrend>& worse_trend() const { return worse_of(tx_trend, rx_trend); }
  const std::optional<RateTrend>& worse_gpu_trend() const { return worse_of(gpu_tx_trend, gpu_rx_trend); }

  bool rate_decays() const { return worse_trend() && worse_trend()->decaying; }
  bool gpu_rate_decays() const { return worse_gpu_trend() && worse_gpu_trend()->decaying; }
  bool retries_rise() const { return retries_trend && retries_trend->worsening; }
  bool light_fades() const { return light_trend && light_trend->worsening; }

  Trend trend() const {
    if (rate_decays() || gpu_rate_decays() || retries_rise() || light_fades()) {
      return Trend::decaying;
    }
    return worse_trend() ? Trend::steady : Trend::too_few_runs;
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

/// A confirmed fault, from the run that found it to the one that showed it gone.
struct FleetFault {
  Finding finding;  // as last seen, less the links and hosts that have been cleared apart from it
  RunIndex first_seen = 0;
  RunIndex last_seen = 0;
  std::size_t sightings = 1;
  std::string why_open;                // why the latest test of its part did not clear it; empty where there was none
  std::optional<RunIndex> cleared_by;  // absent while it is open
};

/// A node, switch or switch link.
struct PartAge {
  std::string name;
  std::optional<RunIndex> last_tested;
  std::optional<RunIndex> last_turn;  // of a node: its last test, or the last of repeated failures to test it
};

struct History {
  RunResult result;                // every part as last tested, with the open faults and the findings of the trends
  UtcTime now;                     // ages count from here
  std::vector<PastRun> runs;       // oldest first
  std::vector<LinkHistory> links;  // worst first
  std::vector<FleetFault> open_faults;     // oldest first
  std::vector<FleetFault> cleared_faults;  // newest first
  std::vector<PartAge> nodes;              // the longest untested first, like the next two
  std::vector<PartAge> switches;
  std::vector<PartAge> switch_links;
  std::vector<FindingChange> since_last_run;
  std::vector<VersionChange> version_changes;  // oldest first

  Seconds age_of(RunIndex run) const { return std::max(Seconds{0}, Seconds(now - runs[run].started)); }
};

}  // namespace fabric_probe
