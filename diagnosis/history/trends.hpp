#pragma once

#include <vector>

#include "diagnosis/history/ledger.hpp"
#include "diagnosis/model/parts.hpp"

namespace fabric_probe {

/// Fills in the links' trends and the version changes, adds their findings to the result, and sorts the links.
void judge_trends(History& history, const ChangedLinks& changed, const Thresholds& thresholds);

/// What the stages of that share.
struct TrendInquiry {
  History& history;
  const Thresholds& thresholds;
  double pooled_noise = 0;
  std::vector<double> explained_loss;  // by link: the share that a version change accounts for
  std::vector<Finding> findings;

  /// "2026-01-31".
  std::string day_of(RunIndex run) const;
  /// By link.
  std::vector<LinkPlace> places() const;
  /// A finding other than a trend names it.
  bool is_known_bad(const LinkHistory& link) const {
    return link.has_open_fault || (link.last_run + 1 == history.runs.size() && link.last_status > LinkStatus::untested);
  }
};

void judge_version_changes(TrendInquiry& inquiry, const ChangedLinks& changed);
void judge_decay(TrendInquiry& inquiry);
/// GPU rates, retries and light, of the links whose rate from host memory holds.
void judge_early_signs(TrendInquiry& inquiry);

}  // namespace fabric_probe
