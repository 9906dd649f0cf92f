#pragma once

#include <vector>

#include "diagnosis/model/cause.hpp"
#include "diagnosis/model/evidence.hpp"

// A part is judged against the others that share its surroundings.

namespace fabric_probe {

/// By end: the least harm that stands out from the rest of its node, leaf, rail and fabric.
std::vector<double> least_harm_by_end(const Evidence& evidence);

/// Where a large share of the hosts would be blamed, with no gap between them and the rest, replaces their causes with
/// one about the population.
void fold_population(PartGraph& graph, const Evidence& evidence, std::span<const double> least_harm,
                     std::vector<Cause>& causes);

/// Where samples cannot be repeated: gives a link that holds far more than its share of a stretch's bad flows a cause
/// of its own.
void split_off_common_ends(const Evidence& evidence, std::vector<Cause>& causes);

}  // namespace fabric_probe
