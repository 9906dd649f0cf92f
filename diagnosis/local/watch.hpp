#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/local_state.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// What a node's counters show since the last call.
struct LocalWatch {
  LocalState state;                                  // for the next call, with the events that have not expired
  std::vector<std::optional<double>> retries_per_s;  // by link
  std::vector<Gap> gaps;
};

/// `record` has one node and one snapshot, taken at the header's start time.
LocalWatch watch_counters(const RunRecord& record, const std::optional<LocalState>& earlier);

std::string port_identity(const PortInventory& port);

}  // namespace fabric_probe
