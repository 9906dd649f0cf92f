#pragma once

#include <functional>
#include <optional>

#include "probes/verbs/completion_queue.hpp"
#include "probes/verbs/write_pump.hpp"
#include "record/flow.hpp"

namespace fabric_probe {

/// Warms up while learning the rate, times a window of `limits.duration`, then drains. Calls `still_running` about
/// ten times a second. Throws FlowError when a write fails or the path falls silent. The deadline cuts the window
/// or the drain short.
Throughput test_bandwidth(WritePump& pump, CompletionQueue& completions, const PaceLimits& limits,
                          const WaitRules& rules, const std::function<void()>& still_running);

}  // namespace fabric_probe
