#include "runner/console.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <mutex>
#include <string>
#include <thread>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

bool started_by_open_mpi() {
  return std::getenv("OMPI_COMM_WORLD_RANK") != nullptr;
}

/// The /proc folder of the mpirun that started us, where it runs on this node.
std::optional<std::filesystem::path> mpirun_process() {
  constexpr int most_wrappers = 8;
  std::string id = std::to_string(getppid());
  for (int generation = 0; generation < most_wrappers; ++generation) {
    std::filesystem::path process = "/proc/" + id;
    std::string stat;  // "PID (NAME) STATE PARENT ..."
    std::getline(std::ifstream(process / "stat"), stat);
    const std::size_t name_end = stat.rfind(')');
    const auto fields = split(std::string_view(stat).substr(std::min(name_end, stat.size())), ' ');
    if (fields.size() < 3) {
      break;
    }
    for (const char* name : {"(mpirun", "(mpiexec", "(orterun", "(prterun"}) {
      if (stat.find(name) < name_end) {
        return process;
      }
    }
    id = fields[2];
  }
  return std::nullopt;
}

/// Open MPI gives each rank a pseudo-terminal for stdout and a pipe for stderr, wherever they end up. What counts is
/// where mpirun's own go.
bool reaches_terminal(int descriptor) {
  const char* const terminal = std::getenv("TERM");
  if (terminal != nullptr && std::string_view(terminal) == "dumb") {
    return false;
  }
  if (!started_by_open_mpi()) {
    return isatty(descriptor) == 1;
  }
  std::error_code unreadable;
  const auto mpirun = mpirun_process();
  const bool redirected_by_wrapper =
      std::filesystem::is_regular_file(fmt::format("/proc/self/fd/{}", descriptor), unreadable) ||
      (descriptor == STDOUT_FILENO && isatty(descriptor) == 0);
  if (!mpirun || redirected_by_wrapper) {
    return false;
  }
  const std::string target = std::filesystem::read_symlink(*mpirun / "fd" / std::to_string(descriptor), unreadable);
  return target.starts_with("/dev/pts/") || target.starts_with("/dev/tty");
}

constexpr std::string_view erase_rest_of_line = "\033[K";
std::mutex stderr_mutex;
bool status_is_shown = false;

bool stderr_is_watched() {
  static const bool watched = reaches_terminal(STDERR_FILENO);
  return watched;
}

void write_to_stderr(const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stderr);
}

}  // namespace

void print_error(std::string_view message) {
  const std::lock_guard lock(stderr_mutex);
  write_to_stderr(fmt::format("{}fabric-probe: {}\n", status_is_shown ? erase_rest_of_line : "", printable(message)));
  status_is_shown = false;
}

void print_warning(std::string_view message) {
  print_error(fmt::format("warning: {}", message));
}

void show_status(std::string_view text) {
  const std::lock_guard lock(stderr_mutex);
  if (stderr_is_watched()) {
    write_to_stderr(fmt::format("{}{}\r", erase_rest_of_line, text));
    status_is_shown = true;
  }
}

void end_status(std::string_view last_line) {
  const std::lock_guard lock(stderr_mutex);
  if (!stderr_is_watched() || (last_line.empty() && !status_is_shown)) {
    return;
  }
  write_to_stderr(fmt::format("{}{}{}", erase_rest_of_line, printable(last_line), last_line.empty() ? "" : "\n"));
  status_is_shown = false;
  if (started_by_open_mpi()) {
    // mpirun forwards the two streams in no fixed order, and this must not land inside the report.
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
}

bool stdout_takes_colour() {
  const char* const no_colour = std::getenv("NO_COLOR");
  return (no_colour == nullptr || no_colour[0] == '\0') && reaches_terminal(STDOUT_FILENO);
}

}  // namespace fabric_probe
