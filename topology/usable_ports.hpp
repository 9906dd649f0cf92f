#pragma once

#include <filesystem>
#include <vector>

#include "topology/machine.hpp"

namespace fabric_probe {

/// Marks the ports that no job could use, and of several views of one port all but those that a job would use.
void mark_unusable_and_duplicate_ports(const std::filesystem::path& root, std::vector<Adapter>& adapters);

}  // namespace fabric_probe
