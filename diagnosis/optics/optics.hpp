#pragma once

#include <string>

#include "record/result.hpp"
#include "record/thresholds.hpp"

namespace fabric_probe {

struct Inquiry;

/// Judges what an administrator saved. Each port is a link, named after the file where it has no name of its own.
RunResult judge_saved_optics(ModuleSummary summary, const std::string& file_name, const Thresholds& limits);

/// Call it after every other stage: where a link is blamed already, its physical evidence joins that finding.
void judge_physical_layer(Inquiry& inquiry);

}  // namespace fabric_probe
