#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "record/inventory.hpp"
#include "record/node_map.hpp"
#include "record/settings.hpp"

namespace fabric_probe {

using Environment = std::map<std::string, std::string>;

Environment process_environment();

/// Keeps hwloc from loading its plugins, which we do not need and which are slow to load. It changes the environment,
/// so call it before any thread starts; before MPI_Init it spares MPI the same cost.
void skip_hwloc_plugins();

/// This node, from sysfs (under `settings.sysfs_root`) and hwloc. Reads no counter, and opens an RDMA device only to
/// ask for its Data Direct path. Left for the probes to fill in: the MTU of an InfiniBand port, background traffic,
/// memlock, GPU access and copy rates.
NodeInventory discover_node(const DiscoverySettings& settings, const Environment& environment);

/// The same, with where each device sits.
NodeMap map_this_node(const DiscoverySettings& settings, const Environment& environment);

/// Rereads what can change under a running probe: state, rate, LID, the GID table and the chosen GID.
void refresh_port(PortInventory& port, const std::string& sysfs_root, const Environment& nccl_settings);

/// A hop's present speed and width.
std::optional<PcieLink> read_pcie_link(const std::string& sysfs_root, const PcieHop& hop);
std::optional<AerCounts> read_aer_counts(const std::string& sysfs_root, const PcieHop& hop);

}  // namespace fabric_probe
