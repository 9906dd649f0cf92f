#pragma once

#include <filesystem>
#include <optional>

#include "record/history.hpp"
#include "record/result.hpp"
#include "record/settings.hpp"

namespace fabric_probe {

/// For node_exporter's textfile collector: replaces the file atomically, or in a folder the profile's own file.
/// A failure costs a warning and never the verdict.
void export_metrics(const std::filesystem::path& file_or_folder, const RunResult& result,
                    std::optional<Profile> profile = std::nullopt);
void export_metrics(const std::filesystem::path& file_or_folder, const History& history);

}  // namespace fabric_probe
