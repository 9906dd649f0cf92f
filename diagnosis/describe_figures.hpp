#pragma once

#include "diagnosis/flow_causes.hpp"

namespace fabric_probe {

/// Adds the figures of a cause's symptom to its finding: to the summary, which must be begun, and to the evidence.
/// Where the figures point at a remedy, that leads the next step.
void add_figures(const Inquiry& inquiry, const FlowCause& found, Finding& finding);

}  // namespace fabric_probe
