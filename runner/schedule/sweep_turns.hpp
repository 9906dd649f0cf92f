#pragma once

#include <cstdint>
#include <vector>

#include "diagnosis/layout.hpp"

namespace fabric_probe {

/// The turns of `all_pairs_pairing` that a nightly run takes, at most `most` of them. A small cluster takes all. A
/// large one stops once every link has been sent to from every leaf, since switches choose a route by no more than that
/// or by a hash, and further pairs would cross the same cables again. Each `night` starts at another turn.
std::vector<std::uint64_t> turns_to_sweep(const Layout& layout, std::uint64_t night, std::uint64_t most);

}  // namespace fabric_probe
