#include "diagnosis/history/trends.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <tuple>

#include "diagnosis/history/series.hpp"
#include "diagnosis/phrases.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t episodes_of_an_offender = 2;
// An offender that has not been blamed for this long has probably been mended.
constexpr std::chrono::days offence_lifetime{7};

std::string blame_tally(const TrendInquiry& inquiry, const LinkHistory& link) {
  return fmt::format("{} was blamed in {} of its {}, in {}: first on {}, last on {}", link.id, link.blamed_in.size(),
                     count_of(link.run_count, "run"), count_of(link.episodes, "spell"),
                     inquiry.day_of(link.blamed_in.front()), inquiry.day_of(link.blamed_in.back()));
}

void judge_repeat_offenders(TrendInquiry& inquiry) {
  const std::vector<PastRun>& runs = inquiry.history.runs;
  for (LinkHistory& link : inquiry.history.links) {
    link.repeat_offender = link.episodes >= episodes_of_an_offender;
    if (!link.repeat_offender || link.replaced || link.has_open_fault || link.blamed_in.back() + 1 == runs.size()) {
      continue;  // its own finding says it
    }
    const bool recent = runs.back().started - runs[link.blamed_in.back()].started < offence_lifetime;
    inquiry.findings.push_back(
        {.code = link.last_code,
         .severity = recent ? Severity::suspect : Severity::note,
         .links = {link.id},
         .hosts = {link.host},
         .summary = fmt::format("{} is a repeat offender: its fault comes and goes", link.id),
         .evidence = {blame_tally(inquiry, link) + "."},
         .next_step = "Unless it was repaired since, swap its cable: one good run does not clear it."});
  }
}

/// Gives the findings the past of their links.
void add_past_to_findings(TrendInquiry& inquiry) {
  std::unordered_map<std::string_view, const LinkHistory*> blamed;
  for (const LinkHistory& link : inquiry.history.links) {
    if (!link.blamed_in.empty() && !link.replaced) {
      blamed.emplace(link.id, &link);
    }
  }
  for (Finding& finding : inquiry.history.result.findings) {
    const auto found = finding.links.size() == 1 ? blamed.find(finding.links.front()) : blamed.end();
    if (found == blamed.end() || finding.severity == Severity::note) {
      continue;
    }
    const LinkHistory& link = *found->second;
    if (link.blamed_in.size() > 1) {
      finding.evidence.push_back(blame_tally(inquiry, link) + ".");
    }
    if (const auto& trend = link.worse_trend(); trend && trend->decaying) {
      finding.evidence.push_back(fmt::format("It has lost {} of its rate since {}.", percent(trend->loss_share()),
                                             inquiry.day_of(trend->earlier_run)));
    }
  }
}

void add_trend_findings(RunResult& result, std::vector<Finding> findings) {
  std::set<std::string> suspects;
  for (Finding& finding : findings) {
    if (finding.severity == Severity::suspect) {
      suspects.insert(finding.links.begin(), finding.links.end());
      result.verdict = result.verdict == Verdict::healthy ? Verdict::suspect : result.verdict;
    }
    result.findings.push_back(std::move(finding));
  }
  for (LinkResult& link : result.links) {
    link.status = link.status == LinkStatus::ok && suspects.contains(link.id) ? LinkStatus::suspect : link.status;
  }
  std::ranges::stable_sort(result.findings, std::greater{},
                           [](const Finding& finding) { return std::pair(finding.severity, finding.scope); });
}

auto trend_badness(const LinkHistory& link) {
  const auto& trend = link.worse_trend();
  return std::tuple(!link.replaced, link.has_open_fault, link.trend() == Trend::decaying, link.repeat_offender,
                    link.blamed_in.size(), trend ? trend->loss_share() : -1.0);
}

}  // namespace

std::string TrendInquiry::day_of(RunIndex run) const {
  const std::string stamp = to_text(history.runs[run].started);
  return stamp.substr(0, stamp.find('T'));
}

std::vector<LinkPlace> TrendInquiry::places() const {
  std::unordered_map<std::string_view, NodeIndex> nodes;
  std::vector<LinkPlace> places;
  for (const LinkHistory& link : history.links) {
    places.push_back(
        {link.host, nodes.try_emplace(link.host, nodes.size()).first->second, link.rail, link.switch_name});
  }
  return places;
}

void judge_trends(History& history, const ChangedLinks& changed, const Thresholds& thresholds) {
  TrendInquiry inquiry{history, thresholds, pooled_noise_share(history.links, &LinkHistory::tx, &LinkHistory::rx),
                       std::vector<double>(history.links.size())};
  const double gpu_noise = pooled_noise_share(history.links, &LinkHistory::gpu_tx, &LinkHistory::gpu_rx);
  std::size_t too_young = 0;
  for (LinkHistory& link : history.links) {
    const auto dated = [&](auto trend) {
      if (trend) {
        trend->earlier_run = link.sampled_in[trend->earlier_run];
      }
      return trend;
    };
    link.tx_trend = dated(rate_trend(link.tx, inquiry.pooled_noise, thresholds));
    link.rx_trend = dated(rate_trend(link.rx, inquiry.pooled_noise, thresholds));
    link.gpu_tx_trend = dated(rate_trend(link.gpu_tx, gpu_noise, thresholds));
    link.gpu_rx_trend = dated(rate_trend(link.gpu_rx, gpu_noise, thresholds));
    link.retries_trend = dated(retries_trend(link.retries_per_s, thresholds));
    link.light_trend = dated(light_trend(link.light_dbm, thresholds));
    too_young += link.trend() == Trend::too_few_runs && !link.replaced ? 1 : 0;
  }
  judge_version_changes(inquiry, changed);
  judge_decay(inquiry);
  judge_early_signs(inquiry);
  judge_repeat_offenders(inquiry);
  add_past_to_findings(inquiry);
  add_trend_findings(history.result, std::move(inquiry.findings));
  history.result.subject = Subject::history;
  if (too_young > 0) {
    history.result.not_covered.push_back(
        {fmt::format("slow decay of {}", count_of(too_young, "link")),
         fmt::format("a trend needs {} runs that measured the link", runs_for_a_trend)});
  }
  std::ranges::stable_sort(history.links, std::greater{}, trend_badness);
}

}  // namespace fabric_probe
