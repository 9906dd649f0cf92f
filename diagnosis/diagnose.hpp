#pragma once

#include <utility>
#include <vector>

#include "record/result.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// The verdict on a run, finished or not, by the thresholds and baseline in its header.
RunResult diagnose(const RunRecord& record);

/// What a run that is under way should look at next.
struct OpenQuestions {
  /// The flows that would settle what is still open, most useful first. Empty when nothing is.
  std::vector<FlowPlan> retests;
  /// Senders and receivers that may have a further route across a hop in doubt.
  std::vector<std::pair<LinkIndex, LinkIndex>> pairs_to_trace;
  /// The links that were asked for by name or that the flows so far blame one by one, in ascending order. These are
  /// worth the slow readings that a ticket needs.
  std::vector<LinkIndex> links;
};

OpenQuestions open_questions(const RunRecord& record);

}  // namespace fabric_probe
