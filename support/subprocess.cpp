#include "support/subprocess.hpp"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/mman.h>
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

/// Takes a program's output whether or not anyone reads it. Writes past the limit fail, and raise no signal.
class OutputInMemory {
 public:
  explicit OutputInMemory(std::size_t most_bytes)
      : most_bytes_(most_bytes), file_(memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
    constexpr std::size_t room_to_show_excess = std::size_t{1} << 17;  // more than a page: a write stops at a whole one
    if (file_ < 0 || ftruncate(file_, static_cast<off_t>(most_bytes + room_to_show_excess)) != 0 ||
        fcntl(file_, F_ADD_SEALS, F_SEAL_GROW) != 0) {
      error_ = errno;
    }
  }
  OutputInMemory(const OutputInMemory&) = delete;
  OutputInMemory& operator=(const OutputInMemory&) = delete;
  ~OutputInMemory() {
    if (file_ >= 0) {
      close(file_);
    }
  }

  int error() const { return error_; }
  int writer() const { return file_; }
  bool overflowed() const { return written() > most_bytes_; }

  std::string text() const {
    std::string text(std::min(written(), most_bytes_), '\0');
    text.resize(static_cast<std::size_t>(std::max<ssize_t>(pread(file_, text.data(), text.size(), 0), 0)));
    return text;
  }

 private:
  std::size_t written() const { return static_cast<std::size_t>(std::max<off_t>(lseek(file_, 0, SEEK_CUR), 0)); }

  std::size_t most_bytes_;
  int file_;
  int error_ = 0;
};

struct ChildSetup {
  int output = -1;
  int errors = -1;
  std::optional<int> held_descriptor;
  bool own_session = false;  // otherwise only its own process group
};

/// Returns 0 or an errno. posix_spawn copies no address space, so registered memory needs no ibv_fork_init.
int spawn_program(pid_t& child, const std::filesystem::path& program, std::vector<std::string> words,
                  const ChildSetup& setup) {
  words.insert(words.begin(), program.string());
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) {
    argv.push_back(word.data());
  }
  argv.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, setup.output, STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, setup.errors, STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (setup.held_descriptor) {
    posix_spawn_file_actions_adddup2(&actions, *setup.held_descriptor, STDERR_FILENO + 1);
  }
#if __GLIBC_PREREQ(2, 34)
  posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + (setup.held_descriptor ? 2 : 1));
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
  const int grouping = setup.own_session ? POSIX_SPAWN_SETSID : POSIX_SPAWN_SETPGROUP;
  posix_spawnattr_setflags(&attributes, static_cast<short>(POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | grouping));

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

void note_wait_status(int status, ProgramRun& run) {
  run.end = WIFEXITED(status) ? ProgramEnd::exited : ProgramEnd::signalled;
  run.status = WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status);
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
  pid_t child = 0;
  if (run.status == 0) {
    run.status = spawn_program(child, program, arguments, {.output = output.writer(), .errors = errors.writer()});
  }
  if (run.status != 0) {
    return run;
  }
  output.close_writer();
  errors.close_writer();

  const auto passed_limit = read_streams(output, errors, deadline, limits.output_bytes, run);
  if (const auto status = passed_limit ? std::nullopt : reap_child(child, deadline)) {
    note_wait_status(*status, run);
    return run;
  }
  kill(-child, SIGKILL);
  // A tool that is stuck in a driver cannot die yet; it is left behind rather than waited for.
  reap_child(child, ProgramClock::now() + std::chrono::milliseconds(200));
  run.end = passed_limit.value_or(ProgramEnd::timed_out);
  return run;
}

ProgramRun run_program_without_killing(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                                       const ProgramLimits& limits, int held_descriptor) {
  const auto deadline = ProgramClock::now() + std::chrono::duration_cast<ProgramClock::duration>(limits.time);
  const OutputInMemory output(limits.output_bytes);
  const OutputInMemory errors(limits.output_bytes);
  ProgramRun run{.status = std::max(output.error(), errors.error())};
  pid_t child = 0;
  if (run.status == 0) {
    run.status = spawn_program(child, program, arguments,
                               {.output = output.writer(),
                                .errors = errors.writer(),
                                .held_descriptor = held_descriptor,
                                .own_session = true});
  }
  if (run.status != 0) {
    return run;
  }
  if (const auto status = reap_child(child, deadline)) {
    note_wait_status(*status, run);
  } else {
    run.end = ProgramEnd::timed_out;
  }
  if (output.overflowed() || errors.overflowed()) {
    run.end = ProgramEnd::too_much_output;
  }
  run.output = output.text();
  run.errors = errors.text();
  return run;
}

}  // namespace fabric_probe
