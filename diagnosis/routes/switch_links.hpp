#pragma once

#include <string>
#include <vector>

#include "diagnosis/flow_causes.hpp"

// What a run's flows say about the cables between switches.

namespace fabric_probe {

/// "the cable from leaf0:p33 to spine1:p2", "the cables from leaf0 to spine1" or "switch spine1".
std::string name_hop(const Wiring& wiring, HopIndex hop);

/// The ids of its cables, or else its name.
std::vector<std::string> candidates_of_hop(const Wiring& wiring, HopIndex hop);

/// Sets the scope, part, ends and next step of a finding whose cause is a hop.
void place_on_hop(const Inquiry& inquiry, const FlowCause& found, Finding& finding);

/// Adds a status for each cable that is known or was seen. It is `ok` where a good flow kept to it in each direction.
void judge_switch_links(Inquiry& inquiry, RunResult& result);

/// Adds them to the coverage, and says why those that were not tested were not.
void count_switch_links(Inquiry& inquiry, RunResult& result);

}  // namespace fabric_probe
