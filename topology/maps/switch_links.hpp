#pragma once

#include <span>
#include <string>
#include <vector>

#include "record/run_record.hpp"

namespace fabric_probe {

/// Gives every switch link its id, and its switches the names that links will know them by. A leaf is called as its
/// cables call it, and any other switch keeps its GUID only where it has a namesake.
void name_switch_links(FabricMap& map);

/// The map's switch links. Of a very large map, only those on a shortest path between two leaves of one rail.
std::vector<SwitchLink> switch_links_of_job(const FabricMap& map, std::span<const Link> links);

/// The switch ports that have more than one cable.
std::vector<std::string> doubly_cabled_ports(const FabricMap& map);

}  // namespace fabric_probe
