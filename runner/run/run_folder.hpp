#pragma once

#include <cstddef>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "record/units.hpp"

namespace fabric_probe {

inline constexpr const char* journal_name = "record.jsonl";
inline constexpr const char* compressed_journal_name = "record.jsonl.zst";
inline constexpr const char* result_name = "result.json";
inline constexpr const char* page_name = "report.html";
inline constexpr const char* metrics_name = "metrics.prom";
inline constexpr const char* summary_name = "summary.jsonl";
inline constexpr const char* draft_prefix = ".fabric-probe-";
inline constexpr std::size_t runs_kept = 100;

/// The folder of a run in progress, locked against other runs for as long as this lives.
class RunFolder {
 public:
  /// Creates it if need be. Nothing where another run holds it. Throws std::system_error.
  static std::optional<RunFolder> claim(const std::filesystem::path& folder);
  /// A new folder under `runs`, named so that names sort by time. Throws std::system_error.
  static RunFolder create_under(const std::filesystem::path& runs, UtcTime started);

  RunFolder(RunFolder&& other) noexcept;
  RunFolder& operator=(RunFolder&& other) noexcept;
  ~RunFolder();

  const std::filesystem::path& path() const { return path_; }

  /// Removes the files that a run writes, the result first, and nothing else.
  void clear() const;

 private:
  RunFolder(std::filesystem::path path, int descriptor);

  std::filesystem::path path_;
  int descriptor_;
};

/// The compressed journal where the run has no other, else the plain one, which may not exist.
std::filesystem::path journal_in(const std::filesystem::path& folder);
bool has_journal_name(const std::filesystem::path& file);

/// "20260131T235959.123Z". No colons: scp and tar would read a host name.
std::string run_folder_name(UtcTime started);

/// Where runs go without --out.
std::optional<std::filesystem::path> default_runs_folder();

std::vector<std::filesystem::path> runs_newest_first(const std::filesystem::path& runs);

/// The newest run under `runs` that is no longer in progress.
std::optional<std::filesystem::path> latest_run(const std::filesystem::path& runs);

/// Calls `work` unless the run is in progress. No run can claim the folder meanwhile.
void if_run_has_ended(const std::filesystem::path& folder, const std::function<void()>& work);

/// Leaves alone a run that is in progress, or holds something that no run wrote.
void remove_run(const std::filesystem::path& folder);

/// Removes all but the newest runs, and those that an open fault or its clearing rests on.
void remove_old_runs(const std::filesystem::path& runs, std::size_t keep = runs_kept);

}  // namespace fabric_probe
