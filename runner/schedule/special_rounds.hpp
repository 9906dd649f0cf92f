#pragma once

#include <vector>

#include "diagnosis/layout.hpp"
#include "runner/coordinator.hpp"

// The rounds of flows that are not plain writes.

namespace fabric_probe {

/// Each Ethernet link receives once from the two to four others of its group of neighbours, all at once. The flows to
/// one receiver follow each other in a round.
std::vector<Round> incast_rounds(const RunRecord& record, const Layout& layout);

/// For each round of plain flows, one for each member of the bonds in it. None where the job has no bond.
std::vector<Round> bond_member_rounds(const RunRecord& record, const std::vector<Round>& plain_rounds);

}  // namespace fabric_probe
