#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

// What can be told from a line that no row of the table knows.

namespace fabric_probe::logs {

/// Each position is that of the first such word.
struct ErrorWords {
  std::optional<std::size_t> marked;  // the writer's own mark: a level such as ERROR, "ValueError:", "error:"
  std::optional<std::size_t> error;   // "error" or "fatal" in any sentence, which is all that the kernel gives
  std::optional<std::size_t> failed;
  std::optional<std::size_t> complaint;  // of no level, and opening as "Unable to" or "Failed to" does
  bool progress = false;                 // a loss or a rate of steps
};

ErrorWords find_error_words(std::string_view line);

/// Whether the text before a message gives it the level of a warning, or a lower one.
bool is_below_error_level(std::string_view prefix);

/// NCCL has no level above WARN, so the words must tell an error from advice.
bool is_worded_as_failure(std::string_view message);

/// Whether a program says that it caught the error which the line reports.
bool is_worded_as_handled(std::string_view line);

/// Whether the words name a part of the network or of the software that drives it.
bool mentions_network(std::string_view text);

}  // namespace fabric_probe::logs
