#pragma once

#include <filesystem>

namespace fabric_probe::bench {

/// Prints how triage does on the folder's copies of the logs that triage_real_logs.csv lists. False where a failure is
/// called healthy, or a healthy log has a finding. Throws InputError where one is missing.
bool score_real_logs(const std::filesystem::path& folder);

}  // namespace fabric_probe::bench
