#include "runner/run/trimming.hpp"

#include <algorithm>
#include <set>

#include "runner/run/run_folder.hpp"
#include "runner/run/stored_runs.hpp"
#include "support/input.hpp"

namespace fabric_probe {
namespace {

using RunPaths = std::set<std::filesystem::path>;

/// Spares reading every summary: with no fault up to the newest old run, no old run holds or clears one.
bool some_fault_is_old(RunShelf& shelf, RunPaths old) {
  for (const StoredRun& run : shelf.runs()) {
    if (old.empty()) {
      break;
    }
    old.erase(run.folder);
    const auto rebuilt = run.has_summary ? std::nullopt : shelf.summary_of(run);
    if (rebuilt ? rebuilt->heading.has_fault : run.heading.has_fault) {
      return true;
    }
  }
  return false;
}

void spare_runs_of_source(RunShelf& shelf, Source source, Sparing sparing, RunPaths& old) {
  RunLedger ledger;
  std::vector<const StoredRun*> entered;
  for (const StoredRun& run : shelf.runs()) {
    if (!run.is_a_run()) {
      old.erase(run.folder);
    }
    if ((!run.is_a_run() || run.heading.source == source) && shelf.enter(run, ledger)) {
      entered.push_back(&run);
    }
  }
  std::set<RunIndex> needed = ledger.faults().runs_that_matter();
  if (sparing == Sparing::faults_and_last_tests) {
    needed.merge(ledger.parts().last_tests());
  }
  for (const RunIndex run : needed) {
    old.erase(entered[run]->folder);
  }
}

}  // namespace

void trim_runs(const std::filesystem::path& folder, std::span<const std::filesystem::path> old, Sparing sparing) {
  RunPaths unneeded(old.begin(), old.end());
  if (unneeded.empty()) {
    return;
  }
  try {
    RunShelf shelf({&folder, 1}, Skipping::silently);
    if (sparing == Sparing::faults_and_last_tests || some_fault_is_old(shelf, unneeded)) {
      spare_runs_of_source(shelf, Source::measured, sparing, unneeded);
      spare_runs_of_source(shelf, Source::simulated, sparing, unneeded);
    }
  } catch (const InputError&) {
    return;
  }
  std::ranges::for_each(unneeded, remove_run);
}

}  // namespace fabric_probe
