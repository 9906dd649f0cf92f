#pragma once

#include <cstdint>
#include <utility>
#include <vector>

// Who meets whom on one rail, as places in its list of links. Neighbours in that list are near each other.

namespace fabric_probe {

/// Pairs that share no place, so that they can all run at once.
using Pairing = std::vector<std::pair<std::uint32_t, std::uint32_t>>;

/// Each place meets both its neighbours in a ring: two pairings, or three for an odd count.
std::vector<Pairing> near_pairings(std::uint32_t count);

/// Each place meets its two neighbours and at least one far place that the seed picks, or all others where there are
/// fewer than three. Three pairings at any size, and four for an odd count above three.
std::vector<Pairing> survey_pairings(std::uint32_t count, std::uint64_t seed);

/// How many pairings it takes for every place to meet every other.
std::uint32_t all_pairs_turns(std::uint32_t count);
/// One of those; `turn` wraps around.
Pairing all_pairs_pairing(std::uint32_t count, std::uint64_t turn);

}  // namespace fabric_probe
