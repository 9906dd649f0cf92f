#pragma once

#include <vector>

#include "diagnosis/switches/cable_rules.hpp"

namespace fabric_probe {

struct CableFinding {
  Finding finding;
  std::vector<const JudgedCable*> cables;  // that it names, or that show it
};

/// One finding for each bad cable, or for a switch most of whose cables have the same trouble.
std::vector<CableFinding> describe_cable_faults(const JudgedCables& all, const SweepPair& sweeps);

/// What the readings could not show, and why.
std::vector<Gap> gaps_in_sweeps(const JudgedCables& all, const SweepPair& sweeps);

}  // namespace fabric_probe
