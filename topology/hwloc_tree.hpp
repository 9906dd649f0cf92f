#pragma once

#include <hwloc.h>

#include <filesystem>
#include <memory>
#include <string>

#include "topology/machine.hpp"

namespace fabric_probe {

/// A loaded hwloc topology; null where hwloc could not load it.
using HwlocTree = std::shared_ptr<hwloc_topology>;

/// Loaded on first use and then shared. Only read after that, so any thread may use it.
HwlocTree hwloc_of_this_machine();
/// Null for a copy of sysfs that does not describe its processors, and for a capture, which holds hwloc's answers.
HwlocTree hwloc_of_sysfs(const std::filesystem::path& root);
/// With OS devices, which name the adapters.
HwlocTree hwloc_of_xml(const std::string& xml);

PciAddress pci_address_of(const hwloc_obj& object);
PciPlace place_of(hwloc_topology& tree, hwloc_obj& object);
std::optional<int> package_of_numa_node(hwloc_topology& tree, int numa_node);

}  // namespace fabric_probe
