#include "runner/run/stored_runs.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "diagnosis/diagnose.hpp"
#include "diagnosis/history/summarise.hpp"
#include "record/journal.hpp"
#include "record/stored/file_format.hpp"
#include "record/stored/json_value.hpp"
#include "record/summary_file.hpp"
#include "runner/console.hpp"
#include "runner/run/clock.hpp"
#include "runner/run/run_folder.hpp"
#include "support/output_file.hpp"

namespace fabric_probe {
namespace {

// A run that is dated later would outlive every true test until then.
constexpr std::chrono::hours most_clock_skew{1};

/// A journal that this release cannot read. Skipping the reader's own would pass off old runs as the present.
class NewerJournal : public InputError {
 public:
  explicit NewerJournal(const InputError& error) : InputError(error) {}
};

struct ShelfEntry {
  StoredRun run;
  bool is_link = false;
  uid_t owner = 0;  // of the run, where the entry is a link to it
};

std::optional<struct stat> status_of_file(const std::filesystem::path& path, int (*ask)(const char*, struct stat*)) {
  struct stat status{};
  return ask(path.c_str(), &status) == 0 ? std::optional(status) : std::nullopt;
}

bool is_of_a_newer_format(std::string_view first_line) {
  bool newer = false;
  try {
    stored::read_json(first_line, "", 1, [&](const stored::JsonValue& json) {
      newer = json.at("format").text() == stored::journal_format.name &&
              json.at("version").count() > stored::journal_format.version;
    });
  } catch (const InputError&) {
    return false;
  }
  return newer;
}

/// Nothing where the summary is absent, damaged, or older than a journal from which it can be rebuilt.
std::optional<RunHeading> heading_of_current_summary(const std::filesystem::path& folder) {
  const std::filesystem::path journal_file = journal_in(folder);
  const auto journal = status_of_file(journal_file, stat);
  const auto summary = status_of_file(folder / summary_name, stat);
  const auto written = [](const struct stat& file) { return std::pair(file.st_mtim.tv_sec, file.st_mtim.tv_nsec); };
  if (journal && (!summary || written(*journal) > written(*summary))) {
    return std::nullopt;
  }
  try {
    RunHeading heading = read_summary_heading(folder / summary_name);
    // Compressing keeps the journal's time, and nothing is appended afterwards.
    const bool fits = !journal || journal_file.filename() == compressed_journal_name ||
                      heading.journal_bytes == static_cast<std::uint64_t>(journal->st_size);
    return fits ? std::optional(std::move(heading)) : std::nullopt;
  } catch (const InputError&) {
    if (!journal) {
      throw;
    }
    return std::nullopt;
  }
}

StoredRun list_stored_run(const std::filesystem::path& folder) {
  if (auto heading = heading_of_current_summary(folder)) {
    return {folder, std::move(*heading), true};
  }
  const std::filesystem::path journal = journal_in(folder);
  const std::string first_line = read_stored_line(journal, 1);
  try {
    const RunHeader header = parse_journal(first_line, journal.string()).header;
    return {folder, {header.source, header.started, header.settings, header.command}};
  } catch (const InputError& error) {
    if (is_of_a_newer_format(first_line)) {
      throw NewerJournal(error);
    }
    throw;
  }
}

/// Whoever owns the entry could have put a link there, to a file that the reader may write and they may not.
bool may_save_summary_in(const std::filesystem::path& folder) {
  const auto entry = status_of_file(folder, lstat);
  const auto summary = status_of_file(folder / summary_name, lstat);
  return entry && entry->st_uid == geteuid() && (!summary || S_ISREG(summary->st_mode));
}

}  // namespace

std::vector<std::filesystem::path> run_folders_in(const std::filesystem::path& folder) {
  std::error_code error;
  std::vector<std::filesystem::path> folders;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    const auto holds = [&](const char* name) {
      std::error_code unreachable;
      return exists(entry->path() / name, unreachable) || unreachable == std::errc::permission_denied;
    };
    if (!entry->path().filename().string().starts_with(draft_prefix) &&
        (holds(summary_name) || holds(journal_name) || holds(compressed_journal_name))) {
      folders.push_back(entry->path());
    }
  }
  if (error) {
    throw InputError(folder.string(), "cannot be read as a folder of runs: " + error.message());
  }
  std::ranges::sort(folders);
  return folders;
}

bool has_current_summary(const std::filesystem::path& folder) {
  return heading_of_current_summary(folder).has_value();
}

RunSummary rebuilt_summary(const std::filesystem::path& folder) {
  const std::filesystem::path journal = journal_in(folder);
  if (std::error_code unreachable; !is_regular_file(journal, unreachable)) {
    throw InputError(journal.string(), "is not a plain file");
  }
  const RunRecord record = read_journal(journal);
  if (!record.end) {
    throw InputError(journal.filename().string(), "it is still running, or was cut short");
  }
  RunSummary summary = summarise(record, diagnose(record));
  try {
    if (may_save_summary_in(folder)) {
      save_summary(folder, summary);
    }
  } catch (const std::system_error&) {
    return summary;  // a read-only archive is judged each time
  }
  return summary;
}

RunShelf::RunShelf(std::span<const std::filesystem::path> folders, Skipping skipping) : skipping_(skipping) {
  const UtcTime latest_start = utc_now() + most_clock_skew;
  std::vector<ShelfEntry> entries;
  for (const std::filesystem::path& shelf : folders) {
    const auto shelf_status = status_of_file(shelf, stat);
    for (const std::filesystem::path& folder : run_folders_in(shelf)) {
      const auto entry = status_of_file(folder, lstat);
      const auto target = status_of_file(folder, stat);
      if (!entry || !target || !shelf_status) {
        continue;  // trimmed meanwhile
      }
      const bool is_keepers = entry->st_uid == 0 || entry->st_uid == shelf_status->st_uid;
      const bool is_trusted = is_keepers || entry->st_uid == geteuid();
      try {
        StoredRun run = list_stored_run(folder);
        if (!run.is_a_run() && !is_keepers) {
          skip(folder, "only root and the folder's owner may forget a part");
        } else if (run.heading.started > latest_start && !is_trusted) {
          skip(folder, "it is dated in the future");
        } else {
          entries.push_back({std::move(run), S_ISLNK(entry->st_mode), target->st_uid});
        }
      } catch (const NewerJournal& error) {
        if (is_trusted) {
          throw;
        }
        skip(folder, error.what());
      } catch (const InputError& error) {
        skip(folder, error.what());
      }
    }
  }
  // A copy of a run, or a link to it such as "latest", is no second opinion. One user's cannot displace another's.
  std::ranges::stable_sort(entries, {},
                           [](const ShelfEntry& entry) { return std::pair(entry.run.heading.started, entry.is_link); });
  std::set<std::tuple<UtcTime, std::uint64_t, uid_t, std::vector<std::string>>> seen;
  for (ShelfEntry& entry : entries) {
    const RunHeading& heading = entry.run.heading;
    if (seen.emplace(heading.started, heading.settings.seed, entry.owner, heading.command).second) {
      runs_.push_back(std::move(entry.run));
    }
  }
}

void RunShelf::skip(const std::filesystem::path& folder, const std::string& why) {
  if (skipping_ == Skipping::with_a_warning) {
    print_warning(fmt::format("run {} is skipped: {}", folder.filename().string(), why));
  }
  gaps_.push_back({"run " + folder.filename().string(), why});
}

std::optional<RunSummary> RunShelf::summary_of(const StoredRun& run) {
  try {
    if (run.has_summary) {
      try {
        RunSummary summary = read_summary(run.folder / summary_name);
        summary.heading = run.heading;  // the one that was checked
        return summary;
      } catch (const InputError&) {
        if (std::error_code unreachable; !exists(journal_in(run.folder), unreachable)) {
          throw;
        }
      }
    }
    show_status("judging " + run.folder.filename().string());
    RunSummary summary = rebuilt_summary(run.folder);
    end_status();
    return summary;
  } catch (const std::exception& error) {  // also a run too large for memory: no entry may stop the rest
    end_status();
    skip(run.folder, error.what());
    return std::nullopt;
  }
}

std::optional<RunSummary> RunShelf::enter(const StoredRun& run, RunLedger& ledger, bool feeds_trends) {
  if (!run.is_a_run()) {
    ledger.forget(run.heading.forgotten);
    return std::nullopt;
  }
  auto summary = summary_of(run);
  if (summary) {
    ledger.add(run.folder.filename(), *summary, feeds_trends);
  }
  return summary;
}

void save_summary(const std::filesystem::path& folder, RunSummary summary) {
  std::error_code no_journal;
  summary.heading.journal_bytes = file_size(journal_in(folder), no_journal);
  write_atomically(folder / summary_name, [&](std::ostream& out) { write_summary(out, summary); });
}

}  // namespace fabric_probe
