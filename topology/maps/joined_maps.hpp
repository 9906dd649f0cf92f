#pragma once

#include "topology/maps/map_file.hpp"

namespace fabric_probe {

/// Adds what `later` knows to `joined`. A cable that both have stays one cable, and gains the labels, addresses and
/// names that it lacked. Where they disagree `joined` stands, and the result says so.
std::vector<std::string> join_map(FabricMap& joined, FabricMap later);

}  // namespace fabric_probe
