#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "diagnosis/layout.hpp"
#include "runner/coordinator.hpp"

namespace fabric_probe {

struct Schedule {
  /// The survey from host and GPU memory, in the same number of rounds at any size. A run without them is incomplete.
  std::vector<Round> required;
  /// What the nightly and soak profiles add, as much as the time budget is expected to hold.
  std::vector<Round> optional;
};

Schedule make_schedule(const RunRecord& record, const Layout& layout, Seconds survey_flow_duration);

/// Further flows to far partners, on new flow labels. Where no trace tells routes apart, only chance takes a flow over
/// a bad cable between switches, and these triple the survey's chances.
std::vector<Round> make_far_rounds(const RunRecord& record, const Layout& layout);

/// With the ladder, the latency test and the control steps, which add to each flow's own time.
Seconds expected_time(std::span<const Round> rounds);

/// The part of the deadline that optional rounds may use; the rest is kept for retests.
Seconds optional_rounds_budget(const ProbeSettings& settings);

/// A label that leaves room for each QP's own, and differs between rounds so that RoCE flows sweep the paths.
std::uint32_t flow_label_for(const ProbeSettings& settings, std::uint64_t round, LinkIndex sender);

}  // namespace fabric_probe
