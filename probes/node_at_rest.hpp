#pragma once

#include <string>

#include "record/snapshot.hpp"

namespace fabric_probe {

/// The counters of the node's rail ports, and the error counts of their and the GPUs' PCIe hops. Opens no device.
NodeSnapshot snapshot_at_rest(const std::string& sysfs_root, const NodeInventory& node);

}  // namespace fabric_probe
