#pragma once

#include <string>

#include "record/result.hpp"
#include "record/thresholds.hpp"

namespace fabric_probe {

struct Inquiry;

/// Judges what an administrator saved about one port. `name` becomes the link's id.
RunResult judge_saved_optics(ModuleSummary summary, const std::string& name, const Thresholds& limits);

/// Call it after every other stage: where a link is blamed already, its physical evidence joins that finding.
void judge_physical_layer(Inquiry& inquiry);

}  // namespace fabric_probe
