#pragma once

#include <span>
#include <vector>

#include "diagnosis/model/cause.hpp"
#include "diagnosis/model/evidence.hpp"

namespace fabric_probe {

/// Each rail's links under test, in an order in which neighbours are likely to share a leaf.
using RailOrder = std::span<const std::vector<LinkIndex>>;

/// The fewest parts that explain the bad samples, each with its support and rivals. Groups that no map names are
/// proposed from the data and added to `graph`; unnamed switches only along `rails`.
std::vector<Cause> choose_causes(PartGraph& graph, const Evidence& evidence, RailOrder rails);

}  // namespace fabric_probe
