#pragma once

#include <cstddef>
#include <functional>
#include <string_view>
#include <vector>

#include "probes/cluster.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// Flows that run at the same time.
using Round = std::vector<FlowPlan>;

struct Progress {
  std::string_view activity;  // "discovering", "probing", "retesting", "closing"
  std::size_t rounds_done = 0;
  std::size_t rounds_planned = 0;
};

/// Called whenever the record has grown, and last with the finished record.
using ProgressListener = std::function<void(const RunRecord&, const Progress&)>;

/// The whole active probe: discover, survey, retest. Returns by the deadline with whatever was measured. Throws
/// InputError where `--link` names no link.
RunRecord run_probe(Cluster& cluster, RunHeader header, const FabricMap& map, const ProgressListener& listener);

struct ProbePlan {
  RunRecord record;  // nodes and links, and no flows
  std::vector<Round> rounds;
};

/// Discovers and plans, and sends no traffic.
ProbePlan plan_probe(Cluster& cluster, RunHeader header, const FabricMap& map);

}  // namespace fabric_probe
