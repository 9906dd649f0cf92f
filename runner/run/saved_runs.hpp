#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "record/run_record.hpp"
#include "runner/options/configuration.hpp"

// Finding what earlier commands saved. All throw InputError.

namespace fabric_probe {

/// The journal of a RUN: its folder or a file of it, and the latest run where none is named.
std::filesystem::path journal_of(const std::optional<std::string>& run);

/// The file that a bare probe compares with: the one that the config file names, else one in the state folder.
std::optional<std::filesystem::path> default_baseline_file(const Configuration& configuration);

/// The baseline that a flag or the config file names; absent for "none".
std::optional<Baseline> read_named_baseline(const GivenValue& name);

/// The named baseline, else for measured hardware the default one, if there is one.
std::optional<Baseline> baseline_for(Source source, const Configuration& configuration);

}  // namespace fabric_probe
