#pragma once

#include <optional>

#include "record/local_state.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

struct LocalCheck {
  RunResult result;
  LocalState state;  // for the next call
};

/// Judges one node at rest. `record` has that node, its links, one snapshot, and no flows.
LocalCheck check_local_node(const RunRecord& record, const std::optional<LocalState>& earlier);

}  // namespace fabric_probe
