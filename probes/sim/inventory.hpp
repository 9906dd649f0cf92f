#pragma once

#include <string>
#include <vector>

#include "probes/sim/fabric.hpp"
#include "record/fabric_map.hpp"
#include "record/settings.hpp"

namespace fabric_probe::sim {

/// What discovery would find on the node.
NodeInventory inventory_of(const Fabric& fabric, int node, const ProbeSettings& settings);

std::vector<GidEntry> gids_of(const Fabric& fabric, PortId id);
std::vector<PkeyEntry> pkeys_of(const Port& port);
std::uint32_t lid_of(const Fabric& fabric, PortId id);
std::string boot_id_of(int node);
/// The lower end of the hop.
PciAddress pci_of(const Fabric& fabric, PortId id, Hop hop);
/// On Grace, the link from the switch that holds a GPU and its Data Direct function up to the CPU.
std::optional<PcieHop> management_hop(const Fabric& fabric, PortId id);
bool buffers_shrunk(const Fabric& fabric, int node);

FabricMap map_of(const Fabric& fabric);

}  // namespace fabric_probe::sim
