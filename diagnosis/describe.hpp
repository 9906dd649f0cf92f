#pragma once

#include <string_view>

#include "diagnosis/flow_causes.hpp"

namespace fabric_probe {

/// Adds a finding to the inquiry for each cause, and for congestion. It decides nothing.
void describe_flows(Inquiry& inquiry, const FlowDiagnosis& found);

/// The next step for a symptom whose remedy is the same wherever it lies; empty for the others.
std::string_view remedy_of(SymptomKind symptom);

}  // namespace fabric_probe
