#pragma once

#include <filesystem>
#include <string_view>

#include "topology/discover.hpp"

namespace fabric_probe {

/// Names, versions and NCCL's settings. A copy of sysfs does not borrow this machine's hypervisor or /etc/nccl.conf.
NodeInventory read_host_facts(const std::filesystem::path& root, const Environment& environment);

/// From the firmware's vendor and product names.
bool names_virtual_machine(std::string_view vendor, std::string_view product);

}  // namespace fabric_probe
