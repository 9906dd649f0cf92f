#pragma once

#include <span>
#include <vector>

#include "record/fabric_map.hpp"
#include "record/run_record.hpp"

namespace fabric_probe {

/// One link for each rail port, up or not, ordered by node and then rail. Rails are numbered from 0 and matched by
/// PCI position and subnet, never by device name. A node has at most one link on a rail.
std::vector<Link> match_rails(std::span<const NodeInventory> nodes, const FabricMap& map);

}  // namespace fabric_probe
