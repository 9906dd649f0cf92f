#pragma once

#include <filesystem>
#include <string>

#include "record/settings.hpp"
#include "support/input.hpp"
#include "topology/machine.hpp"

namespace fabric_probe {

inline constexpr std::size_t topology_file_limit_bytes = 16 * mebibyte;

/// An hwloc XML export or an NCCL or RCCL topology file, told apart by content. Throws InputError.
Machine parse_topology(std::string name, std::string text);
Machine read_topology_file(const std::filesystem::path& file);

/// The map of the machine that such a file describes.
NodeMap map_topology_file(const std::filesystem::path& file, const DiscoverySettings& settings);

}  // namespace fabric_probe
