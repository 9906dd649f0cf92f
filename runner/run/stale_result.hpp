#pragma once

#include <filesystem>

namespace fabric_probe {

/// A gate reads result.json, and must not find the last run's in `out` even when this one never starts. Throws
/// InputError where that file cannot be removed.
void remove_stale_result(const std::filesystem::path& out);

}  // namespace fabric_probe
