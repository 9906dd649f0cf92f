#pragma once

#include <atomic>
#include <filesystem>
#include <mutex>
#include <optional>
#include <system_error>
#include <vector>

#include "record/journal.hpp"
#include "record/result.hpp"
#include "runner/run/run_folder.hpp"

namespace fabric_probe {

/// Saves a run as it goes. Whatever the disk does costs one warning and never the verdict. Thread-safe.
class RunKeeper {
 public:
  /// In `out`, else in a new folder among the default ones. Removes what an earlier run left there.
  RunKeeper(const std::optional<std::filesystem::path>& out, UtcTime started);

  /// The site's folder, which gets a copy of the finished run.
  void share_with(std::filesystem::path site) { site_ = std::move(site); }
  /// Has tidy_up compress this user's older journals, in the folders that it trims.
  void compress_after(std::chrono::days age) { compress_after_ = age; }

  /// Does nothing while another thread is stuck in it.
  void save_record(const RunRecord& record);
  void save_result(const RunResult& result);
  /// The summary, metrics and page, which nobody should have to wait for: call it once the verdict is out.
  void save_reports(const RunResult& result, const RunRecord& record);
  /// Hands the flap counts on to the next run, and removes or compresses old runs.
  void tidy_up(const RunRecord& record);
  /// For a run that turned out to be a usage error.
  void discard();

  /// Absent where something could not be saved.
  std::optional<std::filesystem::path> saved_in() const;

 private:
  void keep_for_history(const RunResult& result, const RunRecord& record);
  void compress_old_runs();
  void warn_once(std::string_view what, const std::filesystem::path& where, const std::system_error& error);

  std::optional<RunFolder> folder_;
  std::optional<std::filesystem::path> site_;
  std::vector<std::filesystem::path> own_site_entries_;
  std::optional<std::chrono::days> compress_after_;
  bool among_default_runs_ = false;
  std::mutex journal_mutex_;
  std::optional<JournalWriter> journal_;
  bool journal_closed_ = false;
  std::atomic<bool> warned_ = false;
};

/// What earlier measured runs left in the state folder. A damaged file is a warning.
std::vector<PortHistory> load_port_history();

}  // namespace fabric_probe
