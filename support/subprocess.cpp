#include "support/subprocess.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <system_error>
#include <thread>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

using ProgramClock = std::chrono::steady_clock;

class OutputPipe {
 public:
  OutputPipe() : error_(pipe2(ends_.data(), O_CLOEXEC) == 0 ? 0 : errno) {}
  OutputPipe(const OutputPipe&) = delete;
  OutputPipe& operator=(const OutputPipe&) = delete;
  ~OutputPipe() {
    close_end(ends_[0]);
    close_writer();
  }

  int error() const { return error_; }
  int reader() const { return ends_[0]; }  // negative once the stream has ended
  int writer() const { return ends_[1]; }
  void close_writer() { close_end(ends_[1]); }

  void read_some(std::string& text) {
    std::array<char, 16384> block{};
    const ssize_t size = read(ends_[0], block.data(), block.size());
    if (size > 0) {
      text.append(block.data(), static_cast<std::size_t>(size));
    } else if (size == 0 || errno != EINTR) {
      close_end(ends_[0]);
    }
  }

 private:
  static void close_end(int& end) {
    if (end >= 0) {
      close(end);
      end = -1;
    }
  }

  std::array<int, 2> ends_{-1, -1};
  int error_;
};

/// Returns 0 or an errno. posix_spawn copies no address space, so registered memory needs no ibv_fork_init.
int spawn_program(pid_t& child, std::vector<std::string> words, const OutputPipe& output, const OutputPipe& errors) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) {
    argv.push_back(word.data());
  }
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, output.writer(), STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, errors.writer(), STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
#endif

  sigset_t no_signals;
  sigset_t all_signals;
  sigemptyset(&no_signals);
  sigfillset(&all_signals);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigmask(&attributes, &no_signals);
  posix_spawnattr_setsigdefault(&attributes, &all_signals);
  posix_spawnattr_setpgroup(&attributes, 0);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);

  const int error = posix_spawn(&child, argv.front(), &actions, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/// Reads both streams to their ends, or returns the limit that was passed.
std::optional<ProgramEnd> read_streams(OutputPipe& output, OutputPipe& errors, ProgramClock::time_point deadline,
                                       std::size_t most_bytes, ProgramRun& run) {
  while (output.reader() >= 0 || errors.reader() >= 0) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - ProgramClock::now());
    if (left.count() <= 0) {
      return ProgramEnd::timed_out;
    }
    std::array<pollfd, 2> streams{{{output.reader(), POLLIN, 0}, {errors.reader(), POLLIN, 0}}};
    if (poll(streams.data(), streams.size(), static_cast<int>(left.count())) <= 0) {
      continue;
    }
    if (streams[0].revents != 0) {
      output.read_some(run.output);
    }
    if (streams[1].revents != 0) {
      errors.read_some(run.errors);
    }
    if (run.output.size() > most_bytes || run.errors.size() > most_bytes) {
      run.output.resize(std::min(run.output.size(), most_bytes));
      run.errors.resize(std::min(run.errors.size(), most_bytes));
      return ProgramEnd::too_much_output;
    }
  }
  return std::nullopt;
}

/// The wait status; absent if the child outlives the deadline.
std::optional<int> reap_child(pid_t child, ProgramClock::time_point deadline) {
  while (true) {
    int status = 0;
    // Where SIGCHLD is ignored the kernel reaps for us, and the status is lost.
    if (const pid_t reaped = waitpid(child, &status, WNOHANG); reaped == child || (reaped < 0 && errno == ECHILD)) {
      return status;
    }
    if (ProgramClock::now() >= deadline) {
      return std::nullopt;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

std::optional<std::filesystem::path> find_program(std::string_view name, std::string_view folders) {
  for (const std::string_view folder : split(folders, ':')) {
    std::filesystem::path file = std::filesystem::path(folder) / name;
    std::error_code ignored;
    if (file.is_absolute() && std::filesystem::is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0) {
      return file;
    }
  }
  return std::nullopt;
}

std::optional<std::filesystem::path> find_program(std::string_view name) {
  const char* const path = std::getenv("PATH");
  return find_program(name, path != nullptr ? path : "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin");
}

std::string ProgramRun::ending_text() const {
  switch (end) {
    case ProgramEnd::exited:
      return "exited with status " + std::to_string(status);
    case ProgramEnd::signalled:
      return "was ended by signal " + std::to_string(status);
    case ProgramEnd::timed_out:
      return "did not answer in time";
    case ProgramEnd::too_much_output:
      return "printed too much";
    case ProgramEnd::not_started:
      break;
  }
  return "could not be started: " + std::generic_category().message(status);
}

ProgramRun run_program(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                       const ProgramLimits& limits) {
  const auto deadline = ProgramClock::now() + std::chrono::duration_cast<ProgramClock::duration>(limits.time);
  OutputPipe output;
  OutputPipe errors;
  ProgramRun run{.status = std::max(output.error(), errors.error())};
  std::vector<std::string> words{program.string()};
  words.insert(words.end(), arguments.begin(), arguments.end());
  pid_t child = 0;
  if (run.status == 0) {
    run.status = spawn_program(child, std::move(words), output, errors);
  }
  if (run.status != 0) {
    return run;
  }
  output.close_writer();
  errors.close_writer();

  const auto passed_limit = read_streams(output, errors, deadline, limits.output_bytes, run);
  if (const auto status = passed_limit ? std::nullopt : reap_child(child, deadline)) {
    run.end = WIFEXITED(*status) ? ProgramEnd::exited : ProgramEnd::signalled;
    run.status = WIFEXITED(*status) ? WEXITSTATUS(*status) : WTERMSIG(*status);
    return run;
  }
  kill(-child, SIGKILL);
  // A tool that is stuck in a driver cannot die yet; it is left behind rather than waited for.
  reap_child(child, ProgramClock::now() + std::chrono::milliseconds(200));
  run.end = passed_limit.value_or(ProgramEnd::timed_out);
  return run;
}

}  // namespace fabric_probe
