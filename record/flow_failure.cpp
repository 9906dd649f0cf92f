#include "record/flow_failure.hpp"

#include <fmt/format.h>

namespace fabric_probe {

std::string to_text(const FlowFailure& failure) {
  constexpr std::array steps{"setting up",       "connecting",         "a small write",        "a full-size write",
                             "the latency test", "the bandwidth test", "the check of the data"};
  static_assert(steps.size() == spellings(FlowStage{}).size());
  const std::string_view step = steps.at(static_cast<std::size_t>(failure.stage));
  const std::string what = failure.cause == FailureCause::no_answer
                               ? fmt::format("{} got no reply", step)
                               : fmt::format("{} failed: {}", step, name_of(failure.cause));
  return failure.detail.empty() ? what : fmt::format("{} ({})", what, failure.detail);
}

}  // namespace fabric_probe
