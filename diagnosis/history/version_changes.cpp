#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "diagnosis/history/series.hpp"
#include "diagnosis/history/trends.hpp"
#include "diagnosis/phrases.hpp"
#include "support/statistics.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::optional<RateStep> median_rate_step(const History& history, const std::vector<std::size_t>& links, RunIndex run) {
  constexpr std::size_t most_links_sampled = 2048;
  std::vector<double> changes;
  std::vector<double> lasting;
  for (std::size_t at = 0; at < links.size(); at += 1 + links.size() / most_links_sampled) {
    if (const auto step = rate_step_at(history.links[links[at]], run)) {
      changes.push_back(step->change_share);
      lasting.push_back(step->lasting_share);
    }
  }
  return changes.empty() ? std::nullopt : std::optional(RateStep{median(changes), median(lasting)});
}

/// The control: what the links with no change at that run did. Absent where there is none.
std::optional<RateStep> step_of_unchanged_links(const History& history, const ChangedLinks& changed, RunIndex run) {
  std::vector<bool> has_changed(history.links.size());
  for (auto entry = changed.lower_bound({run, {}}); entry != changed.end() && entry->first.first == run; ++entry) {
    for (const std::size_t link : entry->second) {
      has_changed[link] = true;
    }
  }
  std::vector<std::size_t> unchanged;
  for (std::size_t link = 0; link < history.links.size(); ++link) {
    if (!has_changed[link] && std::ranges::binary_search(history.links[link].sampled_in, run)) {
      unchanged.push_back(link);
    }
  }
  return median_rate_step(history, unchanged, run);
}

VersionChange describe_version_change(const History& history, const ChangedLinks::value_type& entry) {
  VersionChange change{.run = entry.first.first, .steps = entry.first.second, .link_count = entry.second.size()};
  std::set<std::string> hosts;
  for (const std::size_t index : entry.second) {
    const LinkHistory& link = history.links[index];
    hosts.insert(link.host);
    const bool blamed_then = std::ranges::binary_search(link.blamed_in, change.run);
    const auto sample = std::ranges::lower_bound(link.sampled_in, change.run);
    const RunIndex run_before = sample == link.sampled_in.begin() ? change.run - 1 : *std::prev(sample);
    change.newly_blamed += blamed_then && !std::ranges::binary_search(link.blamed_in, run_before) ? 1 : 0;
  }
  change.hosts.assign(hosts.begin(), hosts.end());
  std::ranges::sort(change.hosts, natural_less);
  return change;
}

Finding slower_since_change(const TrendInquiry& inquiry, const VersionChange& change, double loss, bool has_control) {
  return {.code = FindingCode::drift,
          .scope = has_control ? Scope::node : Scope::fabric,
          .cause_class = CauseClass::software,
          .severity = Severity::suspect,
          .hosts = has_control ? change.hosts : std::vector<std::string>{},
          .summary = fmt::format("{} on {} lost {} of the rate when the software changed, first seen on {}",
                                 count_of(change.link_count, "link"), list_some(change.hosts), percent(loss),
                                 inquiry.day_of(change.run)),
          .evidence = {"The change: " + to_text(change.steps) + ".",
                       has_control ? "The loss is beyond what the unchanged links did in the same runs."
                                   : "Every link changed, so something else that happened then would look the same."},
          .next_step = "Take one node back to the earlier versions, and probe it again."};
}

}  // namespace

void judge_version_changes(TrendInquiry& inquiry, const ChangedLinks& changed) {
  History& history = inquiry.history;
  const Thresholds& thresholds = inquiry.thresholds;
  // As for one run against one, and with no credit for many links, which may all share a bad night.
  const double least_share =
      std::max(thresholds.decay_share, thresholds.confirm_sigmas * std::numbers::sqrt2 * inquiry.pooled_noise);
  std::map<RunIndex, std::optional<RateStep>> controls;
  for (const auto& entry : changed) {
    VersionChange& change = history.version_changes.emplace_back(describe_version_change(history, entry));
    const auto step = median_rate_step(history, entry.second, change.run);
    if (!step) {
      continue;
    }
    if (!controls.contains(change.run)) {
      controls[change.run] = step_of_unchanged_links(history, changed, change.run);
    }
    const RateStep control = controls[change.run].value_or(RateStep{0, 0});
    const double moved = step->change_share - control.change_share;
    change.rate_change_share = moved;
    change.rate_moved = std::abs(moved) >= least_share && std::abs(step->change_share) >= least_share;
    if (change.rate_moved && moved < 0 && step->lasting_share - control.lasting_share <= -least_share) {
      inquiry.findings.push_back(slower_since_change(inquiry, change, -moved, controls[change.run].has_value()));
      for (const std::size_t link : entry.second) {
        inquiry.explained_loss[link] -= moved;
      }
    }
  }
}

}  // namespace fabric_probe
