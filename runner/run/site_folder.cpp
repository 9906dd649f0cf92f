#include "runner/run/site_folder.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <functional>
#include <random>
#include <system_error>

#include "record/journal.hpp"
#include "runner/run/run_folder.hpp"
#include "runner/run/stored_runs.hpp"
#include "runner/run/trimming.hpp"

namespace fabric_probe {
namespace {

// A trim reads every summary of the site, so it waits until a user has an eighth more entries than are kept.
constexpr std::size_t trim_interval_divisor = 8;
constexpr std::chrono::days draft_lifetime{1};

/// "-u1000-", which stands between an entry's time and its random end.
std::string site_user_mark() {
  return fmt::format("-u{}-", geteuid());
}

/// Neither name can be guessed, so nobody can take it first.
void publish_entry(const std::filesystem::path& folder, UtcTime time,
                   const std::function<void(const std::filesystem::path&)>& fill) {
  namespace fs = std::filesystem;
  const std::string pattern = "XXXXXX";
  std::string draft = folder / (draft_prefix + site_user_mark().substr(1) + pattern);
  if (mkdtemp(draft.data()) == nullptr) {
    throw std::system_error(errno, std::generic_category());
  }
  try {
    fill(draft);
    for (const auto& file : fs::directory_iterator(draft)) {
      fs::permissions(file, fs::perms{0644});  // whatever the user's umask
    }
    fs::permissions(draft, fs::perms{0755});
    fs::rename(draft,
               folder / fmt::format("{}{}{:08x}", run_folder_name(time), site_user_mark(), std::random_device{}()));
  } catch (...) {
    remove_run(draft);
    throw;
  }
}

bool is_own_folder(const std::filesystem::path& path) {
  struct stat status{};
  return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

}  // namespace

void add_to_site(const std::filesystem::path& site, const RunRecord& record, const RunSummary& summary) {
  publish_entry(site, record.header.started, [&](const std::filesystem::path& draft) {
    JournalWriter(draft / journal_name).catch_up(record);
    save_summary(draft, summary);
  });
}

std::vector<std::filesystem::path> trim_site(const std::filesystem::path& site, std::size_t keep) {
  std::vector<std::filesystem::path> own;
  for (const auto& entry : std::filesystem::directory_iterator(site)) {
    const std::string name = entry.path().filename();
    if (name.find(site_user_mark()) == std::string::npos || !is_own_folder(entry)) {
      continue;
    }
    if (!name.starts_with(draft_prefix)) {
      own.push_back(entry);
    } else if (std::error_code gone;
               entry.last_write_time(gone) < std::filesystem::file_time_type::clock::now() - draft_lifetime && !gone) {
      remove_run(entry);  // its writer was killed
    }
  }
  if (own.size() > keep && own.size() % std::max<std::size_t>(1, keep / trim_interval_divisor) == 0) {
    std::ranges::sort(own, std::greater());
    trim_runs(site, std::span(own).subspan(keep), Sparing::faults_and_last_tests);
  }
  return own;
}

void add_forgetting(const std::filesystem::path& folder, std::vector<std::string> names, UtcTime now) {
  RunSummary entry;
  entry.heading.started = now;
  entry.heading.forgotten = std::move(names);
  publish_entry(folder, now, [&](const std::filesystem::path& draft) { save_summary(draft, entry); });
}

bool is_open_to_tampering(const std::filesystem::path& site) {
  struct stat status{};
  return stat(site.c_str(), &status) == 0 && (status.st_mode & (S_IWGRP | S_IWOTH)) != 0 &&
         (status.st_mode & S_ISVTX) == 0;
}

}  // namespace fabric_probe
