#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "record/fabric_map.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// Sets every link's switch port: from the map's cable for that port, else from what the port itself reports, else
/// from the map's leaf for the whole host.
void name_switch_ports(std::span<const NodeInventory> nodes, const FabricMap& map, std::span<Link> links);

/// The indices of the links that the map says nothing about.
std::vector<LinkIndex> unmapped_links(std::span<const NodeInventory> nodes, const FabricMap& map,
                                      std::span<const Link> links);

/// The map's cables, with switch names as short as they can be.
std::vector<Cable> listed_cables(const FabricMap& map);

}  // namespace fabric_probe
