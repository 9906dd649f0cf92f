#include "runner/run/old_journals.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <system_error>

#include "record/journal_compression.hpp"
#include "runner/console.hpp"
#include "runner/run/clock.hpp"
#include "runner/run/run_folder.hpp"
#include "runner/run/stored_runs.hpp"
#include "support/error_text.hpp"

namespace fabric_probe {
namespace {

/// Links are not followed, since they may lead to what is not a run of this folder.
bool has_own_old_journal(const std::filesystem::path& run, std::chrono::days age) {
  struct stat folder{};
  struct stat journal{};
  return lstat((run / journal_name).c_str(), &journal) == 0 && S_ISREG(journal.st_mode) &&
         journal.st_uid == geteuid() && UtcTime(std::chrono::seconds(journal.st_mtim.tv_sec)) <= utc_now() - age &&
         lstat(run.c_str(), &folder) == 0 && S_ISDIR(folder.st_mode) && folder.st_uid == geteuid();
}

std::string left_uncompressed(const std::filesystem::path& run, std::string_view why) {
  return fmt::format("{} is left uncompressed: {}", (run / journal_name).string(), why);
}

}  // namespace

CompressionTally compress_old_journals(std::span<const std::filesystem::path> runs, std::chrono::days age,
                                       std::optional<Seconds> patience) {
  CompressionTally tally;
  Seconds spent{0};
  const auto compress = [&](const std::filesystem::path& run) {
    if (const auto sizes = has_current_summary(run) ? compress_journal(run / journal_name) : std::nullopt) {
      ++tally.journals;
      tally.bytes_before += sizes->bytes_before;
      tally.bytes_after += sizes->bytes_after;
    }
  };
  for (const std::filesystem::path& run : runs) {
    if (patience && spent >= *patience) {
      break;
    }
    if (!has_own_old_journal(run, age)) {
      continue;
    }
    const Stopwatch stopwatch;
    try {
      if_run_has_ended(run, [&] { compress(run); });
    } catch (const std::system_error& error) {
      tally.failures.push_back(left_uncompressed(run, error.code().message()));
    } catch (const std::exception& error) {
      tally.failures.push_back(left_uncompressed(run, error_text(error)));
    }
    spent += stopwatch.elapsed();
  }
  return tally;
}

void summarise_old_runs(std::span<const std::filesystem::path> runs, std::chrono::days age) {
  for (const std::filesystem::path& run : runs) {
    try {
      if (has_own_old_journal(run, age) && !has_current_summary(run)) {
        rebuilt_summary(run);
        if (!has_current_summary(run)) {
          print_warning(left_uncompressed(run, "its summary cannot be saved"));
        }
      }
    } catch (const std::exception& error) {
      print_warning(left_uncompressed(run, error_text(error)));
    }
  }
}

}  // namespace fabric_probe
