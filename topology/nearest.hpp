#pragma once

#include <span>
#include <vector>

#include "topology/machine.hpp"

namespace fabric_probe {

/// Indices into the adapters, ascending.
using AdapterSet = std::vector<std::size_t>;

/// What each adapter is good for. A port that is down or has trained low counts as fast as its peers, so that a fault
/// does not hand its GPU to a neighbour and hide.
std::vector<Gbps> rated_speeds(std::span<const Adapter> adapters);

/// For each GPU, the candidates that serve it equally well: the nearest, and of those the fastest.
std::vector<AdapterSet> best_adapters(std::span<const PciFunction> gpus, std::span<const Adapter> adapters,
                                      const AdapterSet& candidates);

/// One of its choices for each GPU, an active one if it has any, loading ports and cards evenly and keeping both in bus
/// order.
std::vector<std::optional<std::size_t>> spread_evenly(std::span<const AdapterSet> choices,
                                                      std::span<const Adapter> adapters);

/// For each GPU, the active ports that are left over on the card of its `assigned` one. A card has one for each plane
/// of the fabric, and a job uses them all.
std::vector<AdapterSet> other_planes(std::span<const AdapterSet> choices, std::span<const Adapter> adapters,
                                     std::span<const std::optional<std::size_t>> assigned);

}  // namespace fabric_probe
