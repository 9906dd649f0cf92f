#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "record/run_record.hpp"
#include "record/run_summary.hpp"

// The folder of runs that all users add to. An entry is written under a hidden name and then renamed, so it needs no
// lock, and the sticky bit keeps it from other users. All throw std::system_error.

namespace fabric_probe {

inline constexpr std::size_t site_runs_kept = 400;  // of each user

/// Adds the journal and its summary, readable by all.
void add_to_site(const std::filesystem::path& site, const RunRecord& record, const RunSummary& summary);

/// Now and then, removes this user's oldest entries, other than those that the fleet's state rests on.
/// Returns the entries that the user had before.
std::vector<std::filesystem::path> trim_site(const std::filesystem::path& site, std::size_t keep = site_runs_kept);

/// Adds an entry to any folder of runs, which strikes these names from the runs before it.
void add_forgetting(const std::filesystem::path& folder, std::vector<std::string> names, UtcTime now);

/// Whether users can remove each other's entries: many may write to it, and it lacks the sticky bit.
bool is_open_to_tampering(const std::filesystem::path& site);

}  // namespace fabric_probe
