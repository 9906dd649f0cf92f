#pragma once

#include <vector>

#include "diagnosis/inquiry.hpp"

// Judges cables by what their switch ports report.

namespace fabric_probe {

/// The verdict of the `switches` command. `before` may be null.
RunResult judge_switches(const SwitchSweep* before, const SwitchSweep& after, const FabricMap& plan,
                         const Thresholds& limits);

/// Adds the findings of a run's sweeps to its blames, in place of the vaguer ones that they explain. Returns the status
/// of each switch link that they read.
std::vector<SwitchLinkResult> weigh_switch_sweeps(Inquiry& inquiry);

/// Adds to `known` by id. The worse status wins, and any status wins over `untested`.
void merge_switch_link_statuses(std::vector<SwitchLinkResult> read, std::vector<SwitchLinkResult>& known);

}  // namespace fabric_probe
