#pragma once

#include <string_view>

#include "triage/fact_keeper.hpp"

// The lines of NCCL, PyTorch and launchers.

namespace fabric_probe::logs {

/// Keeps the addresses, ports, ranks and settings that an "NCCL INFO" line announces. `line.at` is at those words.
void read_nccl_info(FactKeeper& keeper, const LogLine& line, HostFacts& host, std::optional<int> gpu);

/// "NCCL INFO transport/net.cc:753 -> 6", which NCCL prints as it returns an error.
bool is_nccl_error_trace(const LogLine& line);

/// Adds to a failure what the table's fields cannot express. False where the line turns out to be harmless.
bool read_job_failure(FactKeeper& keeper, const LogLine& line, LogEvent& event);

}  // namespace fabric_probe::logs
