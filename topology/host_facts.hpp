#pragma once

#include <filesystem>
#include <string_view>

#include "topology/discover.hpp"

namespace fabric_probe {

/// FABRIC_PROBE_HOST, by which a pod or container goes by its node's name; else the system's host name.
std::string reported_host_name(const Environment& environment);

/// Throws InputError, naming --sysfs, where the folder is no sysfs tree.
void check_sysfs_tree(const std::filesystem::path& root);

/// Names, versions and NCCL's settings. A copy of sysfs does not borrow this machine's hypervisor or /etc/nccl.conf,
/// and a capture brings its own names and settings.
NodeInventory read_host_facts(const std::filesystem::path& root, const Environment& environment);

/// From the firmware's vendor and product names.
bool names_virtual_machine(std::string_view vendor, std::string_view product);

}  // namespace fabric_probe
