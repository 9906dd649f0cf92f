#pragma once

#include <span>
#include <vector>

#include "diagnosis/blame.hpp"
#include "record/local_state.hpp"

namespace fabric_probe {

/// One finding for each kind of event on each port or hop that the node still has, weighed by its age.
std::vector<Blame> blame_local_events(const RunRecord& record, std::span<const LocalEvent> events);

}  // namespace fabric_probe
