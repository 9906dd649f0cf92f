#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "record/inventory.hpp"

namespace fabric_probe {

/// By device name and port number; equal values mean one cable.
using PhysicalPorts = std::map<std::pair<std::string, int>, std::string>;

/// The physical ports and PCIe links that cannot carry all of their rails at once.
std::vector<SharedLimit> find_shared_limits(const NodeInventory& node, const PhysicalPorts& physical_ports);

}  // namespace fabric_probe
