#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "record/run_summary.hpp"

// Whether a run shows that an earlier fault is gone. The check after repair and the history share these rules.

namespace fabric_probe {

/// A summary, ready for look-ups. It must not outlive the summary.
class SummaryView {
 public:
  explicit SummaryView(const RunSummary& summary);

  /// Null where the run lacks it.
  const LinkSummary* link(std::string_view id) const;
  const NodeSummary* node(std::string_view host) const;
  const std::vector<const LinkSummary*>& links_of(std::string_view host) const;

  /// What a later run must match to clear this link of the finding.
  EarlierFault fault_on(const LinkSummary& link, const Finding& finding) const;

  /// Why the link may still have that fault, as a sentence. Nothing where it passed a test that would have shown it.
  std::optional<std::string> why_unproven(const LinkSummary& link, const EarlierFault& fault) const;

  const RunSummary& run;

 private:
  std::optional<double> shortfall_of(const LinkSummary& link, bool in_gpu_memory, std::optional<Direction> way) const;
  std::optional<std::string> why_test_is_weaker(const LinkSummary& link, const EarlierFault& fault) const;
  bool tested_pair(const LinkSummary& link, std::string_view other_id) const;

  std::unordered_map<std::string_view, const LinkSummary*> links_;
  std::unordered_map<std::string_view, NodeIndex> nodes_;
  std::vector<std::vector<const LinkSummary*>> links_by_node_;                                 // and an empty last one
  mutable std::map<std::pair<bool, std::optional<Gbps>>, std::optional<Gbps>> healthy_rates_;  // by memory, port rate
};

/// The lowest of the link's rates that the fault bears on.
std::optional<Gbps> rate_under_repair(const LinkSummary& link, const EarlierFault& fault);

/// Whether the fault showed so plainly in this one link that any test of it would show it again.
bool shows_in_any_test(const EarlierFault& fault);

}  // namespace fabric_probe
