#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "record/units.hpp"

// Compressing the journals of saved runs. Only this user's own runs are touched, even by root.

namespace fabric_probe {

struct CompressionTally {
  std::size_t journals = 0;
  std::uint64_t bytes_before = 0;
  std::uint64_t bytes_after = 0;
  std::vector<std::string> failures;  // warnings, each of a journal that stays as it was
};

/// Compresses the journals that were last written `age` ago or earlier. A run must have its summary, which shows that
/// it is finished and spares `history` the journal. Starts on no further journal once `patience` has run out.
CompressionTally compress_old_journals(std::span<const std::filesystem::path> runs, std::chrono::days age,
                                       std::optional<Seconds> patience = std::nullopt);

/// Gives those runs a summary where they lack one. Warns of each that is unfinished or damaged.
void summarise_old_runs(std::span<const std::filesystem::path> runs, std::chrono::days age);

}  // namespace fabric_probe
