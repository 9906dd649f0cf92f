#pragma once

#include <string>
#include <string_view>

#include "diagnosis/baselines.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// The real coordinator and diagnosis over a scenario.
JudgedRun simulate_run(std::string_view scenario_json, RunHeader header = {});

/// A header with that run approved as its baseline.
RunHeader header_with_baseline(std::string_view healthy_scenario_json);

/// Flows collide on the uplinks of healthy fabrics too, so this note may stand beside any other answer.
bool is_congestion_note(const Finding& finding);

/// The verdict and each finding, for the message of a failure.
std::string describe_findings(const RunResult& result);

}  // namespace fabric_probe
