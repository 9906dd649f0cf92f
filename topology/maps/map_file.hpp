#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "record/fabric_map.hpp"

namespace fabric_probe {

/// The cables' switch names carry their ids, as record/switch_identity.hpp describes. Switch links have their final
/// names.
struct MapFile {
  std::string name;
  FabricMap map;
  std::vector<std::string> warnings;
};

/// The output of ibnetdiscover or iblinkinfo, Slurm's topology, a cabling plan (CSV, NDT or DOT) or lldpd's JSON, told
/// apart by content. Both throw InputError.
MapFile read_map_file(const std::filesystem::path& file);
MapFile parse_map_file(std::string_view text, std::string_view file_name);

/// Renames the switches that an OpenSM node-name-map lists, and returns how many cables end at them. Both throw
/// InputError.
std::size_t read_node_names(const std::filesystem::path& file, FabricMap& map);
std::size_t apply_node_names(std::string_view text, std::string_view file_name, FabricMap& map);

}  // namespace fabric_probe
