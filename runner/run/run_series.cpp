#include "runner/run/run_series.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>

#include "diagnosis/baselines.hpp"
#include "diagnosis/diagnose.hpp"
#include "diagnosis/history/ledger.hpp"
#include "record/journal.hpp"
#include "record/stored/file_format.hpp"
#include "record/stored/json_value.hpp"
#include "runner/console.hpp"
#include "runner/run/run_folder.hpp"
#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_runs_in_a_history = 1000;
constexpr std::size_t header_limit_bytes = 256 * mebibyte;

/// What a run's first line says: enough to order and group the runs before any is read in full.
struct ListedRun {
  std::filesystem::path folder;
  UtcTime started;
  Source source;
  ProbeSettings settings;
};

std::string first_line_of_journal(const std::filesystem::path& file) {
  if (std::error_code unreachable; !is_regular_file(file, unreachable)) {
    throw InputError(file.string(), "is not a plain file");
  }
  std::ifstream stream(file, std::ios::binary);
  if (!stream) {
    throw InputError(file.string(), "cannot be read");
  }
  std::string line;
  std::string block(4096, '\0');
  while (line.find('\n', line.size() - std::min(line.size(), block.size())) == std::string::npos &&
         line.size() < header_limit_bytes && stream.read(block.data(), std::ssize(block)).gcount() > 0) {
    line.append(block, 0, stream.gcount());
  }
  return line.substr(0, line.find('\n'));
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

class RunSeriesReader {
 public:
  explicit RunSeriesReader(const std::filesystem::path& folder) {
    std::error_code error;
    std::vector<std::filesystem::path> folders;
    for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      if (std::error_code unreachable;
          exists(entry->path() / journal_name, unreachable) || unreachable == std::errc::permission_denied) {
        folders.push_back(entry->path());
      }
    }
    if (error) {
      throw InputError(folder.string(), "cannot be read as a folder of runs: " + error.message());
    }
    std::ranges::sort(folders);
    std::ranges::for_each(folders, [this](const auto& run) { list(run); });
    std::ranges::stable_sort(waiting_, {}, &ListedRun::started);
  }

  /// Empty where no run could be read.
  RunLedger read_newest_series(std::optional<Profile> profile) {
    std::erase_if(waiting_, [&](const ListedRun& run) { return profile && run.settings.profile != *profile; });
    RunLedger ledger;
    while (ledger.empty() && !waiting_.empty()) {
      for (const ListedRun& run : take_newest_series()) {
        read_into(ledger, run);
      }
    }
    if (!waiting_.empty()) {
      gaps_.push_back({fmt::format("{} of another kind", count_of(waiting_.size(), "run")),
                       fmt::format("only runs with the same source, profile and probe settings are compared, and {} "
                                   "differs; --profile chooses the kind",
                                   waiting_.back().folder.filename().string())});
    }
    return ledger;
  }

  const std::vector<Gap>& gaps() const { return gaps_; }

 private:
  void skip(const std::filesystem::path& folder, const std::string& why) {
    print_warning(fmt::format("run {} is skipped: {}", folder.filename().string(), why));
    gaps_.push_back({"run " + folder.filename().string(), why});
  }

  void list(const std::filesystem::path& folder) {
    std::string first_line;
    try {
      first_line = first_line_of_journal(folder / journal_name);
      const RunHeader header = parse_journal(first_line, (folder / journal_name).string()).header;
      waiting_.push_back({folder, header.started, header.source, header.settings});
    } catch (const InputError& error) {
      if (is_of_a_newer_format(first_line)) {
        throw;  // skipping it would pass off old runs as the present
      }
      skip(folder, error.what());
    }
  }

  static bool comparable(const ListedRun& a, const ListedRun& b) {
    const RunHeader header{
        .source = a.source, .settings = a.settings, .baseline = Baseline{.source = b.source, .settings = b.settings}};
    return a.settings.profile == b.settings.profile && a.settings.only_links == b.settings.only_links &&
           !baseline_mismatch(header);
  }

  std::vector<ListedRun> take_newest_series() {
    // A look at one link does not stand for the fabric while there are runs that do.
    const auto whole = std::find_if(waiting_.rbegin(), waiting_.rend(),
                                    [](const ListedRun& run) { return run.settings.only_links.empty(); });
    const ListedRun newest = whole != waiting_.rend() ? *whole : waiting_.back();
    const auto chosen =
        std::ranges::stable_partition(waiting_, [&](const ListedRun& run) { return !comparable(run, newest); });
    std::vector<ListedRun> series(chosen.begin(), chosen.end());
    waiting_.erase(chosen.begin(), chosen.end());
    // A copy of a run, or a link to it such as "latest", is no second opinion.
    const auto copies =
        std::ranges::unique(series, {}, [](const ListedRun& run) { return std::pair(run.started, run.settings.seed); });
    series.erase(copies.begin(), copies.end());
    if (series.size() > most_runs_in_a_history) {
      gaps_.push_back({count_of(series.size() - most_runs_in_a_history, "older run"),
                       fmt::format("a history holds the newest {}", most_runs_in_a_history)});
      series.erase(series.begin(), series.end() - most_runs_in_a_history);
    }
    return series;
  }

  void read_into(RunLedger& ledger, const ListedRun& run) {
    show_status("reading " + run.folder.filename().string());
    try {
      const RunRecord record = read_journal(run.folder / journal_name);
      if (record.end) {
        ledger.add(run.folder.filename(), record, diagnose(record));
      } else {
        skip(run.folder, "it is still running, or was cut short");
      }
    } catch (const InputError& error) {
      skip(run.folder, error.what());
    }
    end_status();
  }

  std::vector<ListedRun> waiting_;  // oldest first
  std::vector<Gap> gaps_;
};

}  // namespace

History read_history(const std::filesystem::path& folder, std::optional<Profile> profile,
                     const Thresholds& thresholds) {
  RunSeriesReader reader(folder);
  RunLedger ledger = reader.read_newest_series(profile);
  if (std::error_code unreachable; ledger.empty() && exists(folder / journal_name, unreachable)) {
    throw InputError(folder.string(), "is one run; name the folder that holds the runs");
  }
  if (ledger.empty()) {
    throw InputError(folder.string(), fmt::format("holds no {} run that can be read: each is a folder with a {}",
                                                  profile ? name_of(*profile) : "finished", journal_name));
  }
  History history = std::move(ledger).judge(thresholds);
  std::ranges::copy(reader.gaps(), std::back_inserter(history.result.not_covered));
  return history;
}

}  // namespace fabric_probe
