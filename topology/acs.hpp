#pragma once

#include <filesystem>

#include "record/inventory.hpp"

namespace fabric_probe {

/// Sets the GPU's `acs` and `redirecting_bridges`, from the kernel's own bridges between it and this port.
void read_acs_between(const std::filesystem::path& root, const PortInventory& port, GpuInventory& gpu);

}  // namespace fabric_probe
