#pragma once

#include <optional>

#include "record/run_record.hpp"
#include "runner/options/configuration.hpp"
#include "topology/maps/map_file.hpp"

namespace fabric_probe {

/// The maps that --fabric-map or the config file names, joined, with the node-name-map applied and warnings printed.
/// Throws InputError.
std::optional<MapFile> read_chosen_map(const Configuration& configuration);

/// Warns where the map leaves out some of the run's links, or all. False where it has none of them.
bool check_map_fits(const RunRecord& record, const FabricMap& map, std::string_view map_name);

/// Names the switch ports and switch links of a saved or imported run anew. A map of another fabric leaves the run's
/// own names.
void apply_map(const MapFile& file, RunRecord& record);

}  // namespace fabric_probe
