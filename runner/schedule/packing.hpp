#pragma once

#include <span>
#include <vector>

#include "diagnosis/layout.hpp"
#include "runner/coordinator.hpp"

namespace fabric_probe {

/// Splits flows that could otherwise run together, so that ports that share a limit take turns.
std::vector<Round> take_turns(const RunRecord& record, Round flows);

/// Packs retests so that each has its neighbours quiet: one flow on a node, and one on a leaf. Without a map, one
/// that repeats a route, or is on a small rail, has the rail to itself. Earlier flows
/// go first; those that do not fit in `most_rounds` are left out.
std::vector<Round> pack_quietly(const RunRecord& record, const Layout& layout, std::span<const FlowPlan> flows,
                                std::size_t most_rounds);

}  // namespace fabric_probe
