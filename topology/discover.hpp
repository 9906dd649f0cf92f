#pragma once

#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "record/inventory.hpp"
#include "record/settings.hpp"

namespace fabric_probe {

using Environment = std::map<std::string, std::string>;

Environment process_environment();

/// This node, from sysfs (under `settings.sysfs_root`) and hwloc. Opens no RDMA device and reads no counter. Left for
/// the probes to fill in: the MTU of an InfiniBand port, background traffic, memlock, GPU access and copy rates.
NodeInventory discover_node(const DiscoverySettings& settings, const Environment& environment);

/// Rereads what can change under a running probe: state, rate, LID, the GID table and the chosen GID.
void refresh_port(PortInventory& port, const std::string& sysfs_root, const Environment& nccl_settings);

/// A hop's present speed and width.
std::optional<PcieLink> read_pcie_link(const std::string& sysfs_root, const PcieHop& hop);
std::optional<AerCounts> read_aer_counts(const std::string& sysfs_root, const PcieHop& hop);

}  // namespace fabric_probe
