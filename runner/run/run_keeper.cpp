#include "runner/run/run_keeper.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/baselines.hpp"
#include "diagnosis/history/summarise.hpp"
#include "record/stored_files.hpp"
#include "reports/prometheus.hpp"
#include "runner/console.hpp"
#include "runner/options/places.hpp"
#include "runner/print_result.hpp"
#include "runner/run/old_journals.hpp"
#include "runner/run/site_folder.hpp"
#include "runner/run/stored_runs.hpp"
#include "support/input.hpp"
#include "support/output_file.hpp"

namespace fabric_probe {
namespace {

std::optional<std::filesystem::path> port_history_file() {
  const auto state = state_folder();
  return state ? std::optional(*state / "port-history.json") : std::nullopt;
}

}  // namespace

RunKeeper::RunKeeper(const std::optional<std::filesystem::path>& out, UtcTime started) {
  const auto runs = default_runs_folder();
  std::filesystem::path tried = out.value_or("");
  try {
    if (out) {
      folder_ = RunFolder::claim(*out);
    }
    if (folder_) {
      folder_->clear();
    } else if (runs) {
      tried = *runs;
      folder_ = RunFolder::create_under(*runs, started);
      among_default_runs_ = true;
    }
  } catch (const std::system_error& error) {
    warn_once("the run", tried, error);
    return;
  }
  if (!folder_) {
    print_warning(out ? fmt::format("the run is not saved: another run is writing to {}", out->string())
                      : "the run is not saved: there is no home folder; use --out");
  } else if (out && among_default_runs_) {
    print_warning(
        fmt::format("another run is writing to {}; this one goes to {}", out->string(), folder_->path().string()));
  }
}

void RunKeeper::save_record(const RunRecord& record) {
  const std::unique_lock lock(journal_mutex_, std::try_to_lock);
  if (!lock || !folder_ || journal_closed_) {
    return;
  }
  try {
    if (!journal_) {
      journal_.emplace(folder_->path() / journal_name);
    }
    journal_->catch_up(record);
    journal_closed_ = record.end.has_value();
  } catch (const std::system_error& error) {
    journal_closed_ = true;  // lines after a gap would be misread
    warn_once("the run", folder_->path(), error);
  }
}

void RunKeeper::save_result(const RunResult& result) {
  if (!folder_) {
    return;
  }
  try {
    write_atomically(folder_->path() / result_name, [&](std::ostream& out) { write_result_json(out, result); });
  } catch (const std::system_error& error) {
    warn_once("the result", folder_->path(), error);
  }
}

void RunKeeper::keep_for_history(const RunResult& result, const RunRecord& record) {
  const RunSummary summary = summarise(record, result);
  try {
    if (folder_) {
      save_summary(folder_->path(), summary);
    }
  } catch (const std::system_error& error) {
    warn_once("the summary", folder_->path(), error);
  }
  if (std::error_code unreachable;
      !site_ || record.links.empty() || (saved_in() && equivalent(folder_->path() / "..", *site_, unreachable))) {
    return;
  }
  try {
    add_to_site(*site_, record, summary);
    if (is_open_to_tampering(*site_)) {
      print_warning(
          fmt::format("users can remove each other's runs in {0}; 'chmod +t {0}' stops that", site_->string()));
    }
    own_site_entries_ = trim_site(*site_);
  } catch (const std::system_error& error) {
    print_warning(
        fmt::format("cannot add the run to the site's folder {}: {}", site_->string(), error.code().message()));
  }
}

void RunKeeper::save_reports(const RunResult& result, const RunRecord& record) {
  keep_for_history(result, record);
  if (!folder_) {
    return;
  }
  try {
    write_atomically(folder_->path() / metrics_name,
                     [&](std::ostream& out) { write_metrics(out, result, record.header.settings.profile); });
    write_atomically(folder_->path() / page_name,
                     [&](std::ostream& out) { write_run_page(out, result, &record, folder_->path()); });
  } catch (const std::system_error& error) {
    warn_once("the metrics and the page", folder_->path(), error);
  }
}

void RunKeeper::compress_old_runs() {
  constexpr Seconds patience{1};  // a job may be waiting for this probe to exit
  std::vector<std::filesystem::path> runs = own_site_entries_;
  if (among_default_runs_) {
    std::ranges::copy(runs_newest_first(folder_->path().parent_path()), std::back_inserter(runs));
  }
  const CompressionTally tally = compress_old_journals(runs, *compress_after_, patience);
  if (!tally.failures.empty()) {
    print_warning(tally.failures.front());
  }
}

void RunKeeper::tidy_up(const RunRecord& record) {
  if (among_default_runs_) {
    remove_old_runs(folder_->path().parent_path());
  }
  if (compress_after_ && record.end && record.end->ending == Ending::completed) {
    compress_old_runs();
  }
  const auto file = port_history_file();
  if (!file || record.header.source != Source::measured || record.links.empty()) {
    return;
  }
  try {
    std::filesystem::create_directories(file->parent_path());
    write_atomically(*file, [&](std::ostream& out) { write_port_history(out, port_history_after(record)); });
  } catch (const std::system_error& error) {
    warn_once("the ports' flap counts", *file, error);
  }
}

void RunKeeper::discard() {
  const std::lock_guard lock(journal_mutex_);
  journal_closed_ = true;
  if (folder_) {
    folder_->clear();
  }
  if (std::error_code not_empty; among_default_runs_) {
    std::filesystem::remove(folder_->path(), not_empty);
  }
}

std::optional<std::filesystem::path> RunKeeper::saved_in() const {
  return folder_ && !warned_ ? std::optional(folder_->path()) : std::nullopt;
}

void RunKeeper::warn_once(std::string_view what, const std::filesystem::path& where, const std::system_error& error) {
  if (!warned_.exchange(true)) {
    print_warning(fmt::format("cannot save {} in {}: {}", what, where.string(), error.code().message()));
  }
}

std::vector<PortHistory> load_port_history() {
  const auto file = port_history_file();
  if (std::error_code unreachable; !file || !exists(*file, unreachable)) {
    return {};
  }
  try {
    return read_port_history(*file);
  } catch (const InputError& error) {
    print_warning(fmt::format("flaps since the last run cannot be seen: {}", error.what()));
    return {};
  }
}

}  // namespace fabric_probe
