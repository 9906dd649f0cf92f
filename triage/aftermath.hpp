#pragma once

#include <string_view>

#include "triage/job.hpp"

// What follows a cause: errors, time-outs and exits.

namespace fabric_probe::logs {

/// In the order in which they follow a cause.
enum class AftermathStep { error, network_error, flush, timeout, abort, exit, harmless };

AftermathStep aftermath_step(const Clue& clue);

/// Quotes a line or two of each step.
void cite_steps(const Job& job, Cause& cause, const Clues& clues);
/// Quotes one line for each of the first few wordings, in the order read.
void cite_wordings(const Job& job, Cause& cause, std::string_view role, const Clues& clues);

/// For a job whose cause no rule knows. `errors` are the lines of no known format.
Cause unattributed_failure(Job& job, const Clues& failures, const Clues& errors);

}  // namespace fabric_probe::logs
