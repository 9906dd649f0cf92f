#pragma once

#include <filesystem>
#include <optional>
#include <span>

#include "record/history.hpp"
#include "record/settings.hpp"
#include "record/thresholds.hpp"

namespace fabric_probe {

/// The history of the runs in the folders, or of those of one profile. A run that cannot be read is a warning, and
/// where none can there is no history. Throws InputError where a folder cannot be listed, or a run is of a newer
/// format.
std::optional<History> read_history(std::span<const std::filesystem::path> folders, std::optional<Profile> profile,
                                    const Thresholds& thresholds);

}  // namespace fabric_probe
