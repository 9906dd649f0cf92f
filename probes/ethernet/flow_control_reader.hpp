#pragma once

#include <filesystem>
#include <memory>
#include <span>
#include <vector>

#include "probes/ethernet/interface_query.hpp"
#include "record/inventory.hpp"

namespace fabric_probe {

/// The counts that a driver's `ethtool -S` statistics hold.
std::vector<EthernetCount> ethernet_counts_in(std::span<const Statistic> statistics);

/// Null unless the port is Ethernet hardware and there is a `query`. Returns within `time_limit`.
std::shared_ptr<const FlowControlReading> read_flow_control(const PortInventory& port,
                                                            const std::filesystem::path& sysfs_root,
                                                            const InterfaceQuery& query,
                                                            Seconds time_limit = Seconds{1});

}  // namespace fabric_probe
