#pragma once

#include <optional>
#include <string>

#include "probes/switches/saved_sweeps.hpp"

namespace fabric_probe {

/// A saved reading of the switches, with the one that --before names as its earlier sample. Throws InputError.
SavedSweeps read_chosen_sweeps(const std::string& file, const std::optional<std::string>& before);

}  // namespace fabric_probe
