#pragma once

#include <vector>

#include "diagnosis/model/fit.hpp"
#include "diagnosis/model/search.hpp"

// Groups that no map names, proposed from the data. They compete with every other part, at a higher price.

namespace fabric_probe {

/// Harmed links that may share a leaf: neighbours on their rail, links of one rail that are harmed alike, or
/// all that are harmed both ways where the other rails have few.
std::vector<Group> propose_switches(const Evidence& evidence, RailOrder rails);

/// Links of this rail that are good together and bad with the rest.
std::vector<Group> propose_divides(const Evidence& evidence, SetIndex rail, const Unexplained& unexplained);

}  // namespace fabric_probe
