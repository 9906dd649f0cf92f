#pragma once

#include <filesystem>
#include <span>

#include "record/inventory.hpp"

namespace fabric_probe {

/// Fills in `bond_members` of each mlx5 port that stands for a whole bond.
void find_bond_members(const std::filesystem::path& sysfs_root, std::span<PortInventory> ports);

}  // namespace fabric_probe
