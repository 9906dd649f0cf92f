#pragma once

#include <filesystem>
#include <span>

namespace fabric_probe {

enum class Sparing { faults, faults_and_last_tests };

/// Removes those of the `old` runs in `folder` without which its history has the same open faults, and if asked the
/// same age for each node. Where the history cannot be read, it removes nothing.
void trim_runs(const std::filesystem::path& folder, std::span<const std::filesystem::path> old, Sparing sparing);

}  // namespace fabric_probe
