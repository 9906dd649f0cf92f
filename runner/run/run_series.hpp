#pragma once

#include <filesystem>
#include <optional>

#include "record/history.hpp"
#include "record/settings.hpp"
#include "record/thresholds.hpp"

namespace fabric_probe {

/// The history of the runs in the folder that are comparable to its newest, or its newest of that profile. A run that
/// cannot be read is a warning. Throws InputError where none can, or one is of a newer format.
History read_history(const std::filesystem::path& folder, std::optional<Profile> profile, const Thresholds& thresholds);

}  // namespace fabric_probe
