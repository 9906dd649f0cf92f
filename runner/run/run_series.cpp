#include "runner/run/run_series.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/baselines.hpp"
#include "runner/run/clock.hpp"
#include "runner/run/stored_runs.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t runs_that_choose_the_settings = 100;

bool rates_are_comparable(const ProbeSettings& a, const ProbeSettings& b) {
  return !baseline_mismatch({.settings = a, .baseline = Baseline{.settings = b}});
}

/// The commonest among the newest runs, so that one user's trial does not displace the site's trends.
ProbeSettings settings_of_trends(const std::vector<const StoredRun*>& runs) {
  std::vector<std::pair<const ProbeSettings*, std::size_t>> kinds;  // newest first
  std::size_t counted = 0;
  for (auto run = runs.rbegin(); run != runs.rend() && counted < runs_that_choose_the_settings; ++run) {
    const ProbeSettings& settings = (*run)->heading.settings;
    if (!(*run)->is_a_run()) {
      continue;
    }
    auto kind =
        std::ranges::find_if(kinds, [&](const auto& known) { return rates_are_comparable(*known.first, settings); });
    kind = kind == kinds.end() ? kinds.emplace(kind, &settings, 0) : kind;
    // A look at one link does not stand for the fabric while there are runs that do.
    kind->second += settings.only_links.empty() ? 1 : 0;
    counted += settings.only_links.empty() ? 1 : 0;
  }
  return kinds.empty() ? ProbeSettings{}
                       : *std::ranges::max(kinds, {}, [](const auto& kind) { return kind.second; }).first;
}

std::optional<History> history_of_source(RunShelf& shelf, Source source, std::optional<Profile> profile,
                                         const Thresholds& thresholds) {
  std::vector<const StoredRun*> chosen;
  for (const StoredRun& run : shelf.runs()) {
    if (!run.is_a_run() || (run.heading.source == source && (!profile || run.heading.settings.profile == *profile))) {
      chosen.push_back(&run);
    }
  }
  const ProbeSettings usual = settings_of_trends(chosen);
  RunLedger ledger;
  std::size_t unusual = 0;
  for (const StoredRun* run : chosen) {
    const bool feeds_trends = rates_are_comparable(run->heading.settings, usual);
    unusual += shelf.enter(*run, ledger, feeds_trends) && !feeds_trends ? 1 : 0;
  }
  if (ledger.empty()) {
    return std::nullopt;
  }
  History history = std::move(ledger).judge(thresholds, utc_now());
  std::vector<Gap>& gaps = history.result.not_covered;
  if (unusual > 0) {
    gaps.push_back({fmt::format("the rates of {}", count_of(unusual, "run")),
                    "a trend needs the usual --size, --qps, --depth and --duration; their faults count"});
  }
  if (const std::size_t others = shelf.runs().size() - chosen.size(); others > 0) {
    gaps.push_back({fmt::format("{} of another kind", count_of(others, "run")),
                    fmt::format("only {} runs{} are read", name_of(source), profile ? " of this --profile" : "")});
  }
  std::ranges::copy(shelf.gaps(), std::back_inserter(gaps));
  return history;
}

}  // namespace

std::optional<History> read_history(std::span<const std::filesystem::path> folders, std::optional<Profile> profile,
                                    const Thresholds& thresholds) {
  RunShelf shelf(folders, Skipping::with_a_warning);
  // A simulation never hides, or clears, a fault of the hardware.
  for (const Source source : {Source::measured, Source::simulated, Source::imported}) {
    if (auto history = history_of_source(shelf, source, profile, thresholds)) {
      return history;
    }
  }
  return std::nullopt;
}

}  // namespace fabric_probe
