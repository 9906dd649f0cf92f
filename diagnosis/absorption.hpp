#pragma once

#include <vector>

#include "diagnosis/flow_causes.hpp"

// One fault is one finding: which cause takes in which others.

namespace fabric_probe {

/// Whether an audit's finding accounts for whatever the flows of its links go on to show.
bool accounts_for_flows(const Finding& finding);

/// Joins the two directions of one part, and drops the causes between switches that only echo an earlier one.
void absorb_effects(const Inquiry& inquiry, std::vector<FlowCause>& causes);

/// Makes each finding that another explains a part of that one's evidence.
void absorb_findings(std::vector<Blame>& blames);

}  // namespace fabric_probe
