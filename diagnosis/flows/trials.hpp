#pragma once

#include <span>

#include "diagnosis/inquiry.hpp"

// Experiments that tell why an active port reaches nobody. Each asks for its flows, and once one has passed, rewrites
// the `unreachable` finding.

namespace fabric_probe {

/// True where the finding became `gid-mismatch`.
bool try_other_gids(Inquiry& inquiry, const LinkGroup& group, const LinkTest& is_partner, Finding& finding);

/// Looks for cables swapped among `silent`, the unreachable links of the group's node. The first of them gets the one
/// `miscabled` finding; for the others the summary is cleared, and the caller drops the finding.
void try_other_rails(Inquiry& inquiry, const LinkGroup& group, std::span<const LinkIndex> silent, Blame& blame);

}  // namespace fabric_probe
