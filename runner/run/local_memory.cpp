#include "runner/run/local_memory.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <thread>

#include "record/stored_files.hpp"
#include "runner/console.hpp"
#include "runner/run/clock.hpp"
#include "support/input.hpp"
#include "support/output_file.hpp"
#include "topology/sysfs.hpp"

namespace fabric_probe {
namespace {

std::string local_state_name(std::string host, const std::string& sysfs_root) {
  std::ranges::replace(host, '/', '_');
  if (sysfs::is_live(sysfs_root)) {
    return host + ".json";
  }
  return fmt::format("{}-{:016x}.json", host, std::hash<std::string>{}(sysfs::resolved(sysfs_root).string()));
}

/// False where another call keeps it for too long. A file system without locks counts as unlocked.
bool wait_for_state_lock(int descriptor) {
  constexpr Seconds longest_wait{0.5};
  for (const Stopwatch waited; flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;) {
    if (waited.elapsed() > longest_wait) {
      return false;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  return true;
}

}  // namespace

LocalMemory::LocalMemory(const std::filesystem::path& folder, const std::string& host, const std::string& sysfs_root)
    : file_(folder / local_state_name(host, sysfs_root)) {
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  if (error) {
    why_read_only_ = error.message();
    return;
  }
  // A file of its own, since the state file is replaced. Private, so that no other user can hold it.
  lock_ = open((file_.string() + ".lock").c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR);
  if (lock_ < 0) {
    why_read_only_ = std::generic_category().message(errno);
  } else if (!wait_for_state_lock(lock_)) {
    why_read_only_ = "another check is using it";
  }
}

LocalMemory::~LocalMemory() {
  if (lock_ >= 0) {
    close(lock_);
  }
}

std::optional<LocalState> LocalMemory::recall() const {
  if (std::error_code absent; !is_regular_file(file_, absent)) {
    return std::nullopt;
  }
  try {
    return read_local_state(file_);
  } catch (const InputError& error) {
    print_warning(fmt::format("{}; counting starts afresh", error.what()));
    return std::nullopt;
  }
}

void LocalMemory::keep(const LocalState& state) const {
  std::optional<std::string> failure = why_read_only_;
  try {
    if (!failure) {
      write_atomically(file_, [&](std::ostream& out) { write_local_state(out, state); });
    }
  } catch (const std::system_error& error) {
    failure = error.code().message();
  }
  if (failure) {
    print_warning(fmt::format("this reading is not kept for the next check: {}: {}", file_.string(), *failure));
  }
}

}  // namespace fabric_probe
