#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <vector>

#include "diagnosis/history/ledger.hpp"
#include "record/run_summary.hpp"

namespace fabric_probe {

struct StoredRun {
  std::filesystem::path folder;
  RunHeading heading;  // without a summary, only what the journal's first line says
  bool has_summary = false;

  bool is_a_run() const { return heading.forgotten.empty(); }
};

enum class Skipping { with_a_warning, silently };

/// The runs in some folders, which other users may be adding to, trimming or spoiling meanwhile.
class RunShelf {
 public:
  /// Throws InputError where a folder cannot be listed, or a run that the reader or root owns is of a newer format.
  RunShelf(std::span<const std::filesystem::path> folders, Skipping skipping);

  /// Oldest first, and each once.
  const std::vector<StoredRun>& runs() const { return runs_; }
  /// What was skipped, and why.
  const std::vector<Gap>& gaps() const { return gaps_; }

  /// Judges a run that has no summary, and saves one if the run is the reader's own. Nothing where it is unreadable.
  std::optional<RunSummary> summary_of(const StoredRun& run);

  /// Adds the run to the ledger, or strikes from it what the entry forgets. Returns the summary of a run that was
  /// added.
  std::optional<RunSummary> enter(const StoredRun& run, RunLedger& ledger, bool feeds_trends = false);

 private:
  void skip(const std::filesystem::path& folder, const std::string& why);

  Skipping skipping_;
  std::vector<StoredRun> runs_;
  std::vector<Gap> gaps_;
};

/// The entries of a folder of runs that have a journal or a summary. These three throw InputError.
std::vector<std::filesystem::path> run_folders_in(const std::filesystem::path& folder);
/// Only a finished run has one.
bool has_current_summary(const std::filesystem::path& folder);
/// Judges a finished run, and saves the summary if the run is the reader's own.
RunSummary rebuilt_summary(const std::filesystem::path& folder);

/// Beside the journal in `folder`, which must be complete. Throws std::system_error.
void save_summary(const std::filesystem::path& folder, RunSummary summary);

}  // namespace fabric_probe
