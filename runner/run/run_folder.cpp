#include "runner/run/run_folder.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <functional>
#include <system_error>
#include <utility>
#include <vector>

#include "runner/options/places.hpp"
#include "runner/run/trimming.hpp"
#include "support/owned_descriptor.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::array run_file_names{result_name, page_name, metrics_name, summary_name, compressed_journal_name,
                                    journal_name};

bool is_run_folder_name(std::string name) {
  std::ranges::replace_if(name, [](char letter) { return letter >= '0' && letter <= '9'; }, '0');
  return name == "00000000T000000.000Z";
}

std::vector<std::filesystem::directory_entry> folder_entries(const std::filesystem::path& folder) {
  std::vector<std::filesystem::directory_entry> entries;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(folder, error), end; !error && entry != end; entry.increment(error)) {
    entries.push_back(*entry);
  }
  return entries;
}

bool written_by_a_run(const std::filesystem::directory_entry& entry) {
  std::error_code gone;
  const std::string name = entry.path().filename();
  const bool draft = name.starts_with(draft_prefix) && name.ends_with(".tmp");  // of a run killed while saving
  return is_regular_file(entry.symlink_status(gone)) && (draft || std::ranges::count(run_file_names, name) > 0);
}

/// A file system that has no locks, as some network ones, counts as unlocked.
bool held_by_another(int descriptor, int lock_kind) {
  return flock(descriptor, lock_kind | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

bool run_is_in_progress(const std::filesystem::path& folder) {
  bool has_ended = false;
  if_run_has_ended(folder, [&] { has_ended = true; });
  return !has_ended;
}

}  // namespace

std::filesystem::path journal_in(const std::filesystem::path& folder) {
  std::error_code unreachable;
  const bool compressed =
      !exists(folder / journal_name, unreachable) && exists(folder / compressed_journal_name, unreachable);
  return folder / (compressed ? compressed_journal_name : journal_name);
}

bool has_journal_name(const std::filesystem::path& file) {
  return file.filename() == journal_name || file.filename() == compressed_journal_name;
}

std::string run_folder_name(UtcTime started) {
  std::string name = to_text(started);
  std::erase_if(name, [](char letter) { return letter == '-' || letter == ':' || letter == 'Z'; });
  return fmt::format("{}.{:03}Z", name, started.time_since_epoch().count() % 1000);
}

RunFolder::RunFolder(std::filesystem::path path, int descriptor) : path_(std::move(path)), descriptor_(descriptor) {}

RunFolder::RunFolder(RunFolder&& other) noexcept
    : path_(std::move(other.path_)), descriptor_(std::exchange(other.descriptor_, -1)) {}

RunFolder& RunFolder::operator=(RunFolder&& other) noexcept {
  std::swap(path_, other.path_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

RunFolder::~RunFolder() {
  if (descriptor_ >= 0) {
    close(descriptor_);
  }
}

std::optional<RunFolder> RunFolder::claim(const std::filesystem::path& folder) {
  std::filesystem::create_directories(folder);
  const int descriptor = open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
  if (descriptor < 0) {
    throw std::system_error(errno, std::generic_category());
  }
  RunFolder claimed(folder, descriptor);
  return held_by_another(descriptor, LOCK_EX) ? std::nullopt : std::optional(std::move(claimed));
}

RunFolder RunFolder::create_under(const std::filesystem::path& runs, UtcTime started) {
  std::filesystem::create_directories(runs);
  for (UtcTime time = started;; time += std::chrono::milliseconds(1)) {
    const std::filesystem::path folder = runs / run_folder_name(time);
    if (auto claimed = std::filesystem::create_directory(folder) ? claim(folder) : std::nullopt) {
      return std::move(*claimed);
    }
  }
}

void RunFolder::clear() const {
  for (const char* name : run_file_names) {
    unlinkat(descriptor_, name, 0);
  }
}

std::optional<std::filesystem::path> default_runs_folder() {
  const auto state = state_folder();
  return state ? std::optional(*state / "runs") : std::nullopt;
}

std::vector<std::filesystem::path> runs_newest_first(const std::filesystem::path& runs) {
  std::vector<std::filesystem::path> folders;
  for (const auto& entry : folder_entries(runs)) {
    if (std::error_code gone; is_run_folder_name(entry.path().filename()) && is_directory(entry.symlink_status(gone))) {
      folders.push_back(entry.path());
    }
  }
  std::ranges::sort(folders, std::greater());
  return folders;
}

std::optional<std::filesystem::path> latest_run(const std::filesystem::path& runs) {
  for (const auto& folder : runs_newest_first(runs)) {
    if (std::error_code gone; exists(journal_in(folder), gone) && !run_is_in_progress(folder)) {
      return folder;
    }
  }
  return std::nullopt;
}

void if_run_has_ended(const std::filesystem::path& folder, const std::function<void()>& work) {
  const OwnedDescriptor lock(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!held_by_another(lock.get(), LOCK_SH)) {
    work();
  }
}

void remove_run(const std::filesystem::path& folder) {
  const auto files = folder_entries(folder);
  if (run_is_in_progress(folder) || !std::ranges::all_of(files, written_by_a_run)) {
    return;
  }
  std::error_code already_gone;  // another run may be doing the same
  for (const auto& file : files) {
    std::filesystem::remove(file, already_gone);
  }
  std::filesystem::remove(folder, already_gone);
}

void remove_old_runs(const std::filesystem::path& runs, std::size_t keep) {
  const auto folders = runs_newest_first(runs);
  trim_runs(runs, std::span(folders).subspan(std::min(keep, folders.size())), Sparing::faults);
}

}  // namespace fabric_probe
