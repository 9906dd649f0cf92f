#pragma once

#include <filesystem>

#include "record/inventory.hpp"

namespace fabric_probe {

bool peermem_module_loaded(const std::filesystem::path& sysfs_root);

/// Fills in each GPU's `access` from the loaded modules and the kernel's version, without starting CUDA. That shows
/// whether the prerequisites are met, not that registering memory works.
void infer_gpu_access(const std::filesystem::path& sysfs_root, NodeInventory& node);

}  // namespace fabric_probe
