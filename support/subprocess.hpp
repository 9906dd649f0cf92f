#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe {

/// The first executable file of that name in the colon-separated folders. Relative folders are passed over, so that
/// a privileged run never executes what lies in the working directory.
std::optional<std::filesystem::path> find_program(std::string_view name, std::string_view folders);
/// On PATH; without one, in the system's usual folders.
std::optional<std::filesystem::path> find_program(std::string_view name);

struct ProgramLimits {
  std::chrono::duration<double> time{2};
  std::size_t output_bytes = std::size_t{1} << 20;  // of each stream
};

enum class ProgramEnd { exited, signalled, timed_out, too_much_output, not_started };

struct ProgramRun {
  ProgramEnd end = ProgramEnd::not_started;
  int status = 0;  // the exit status, the signal, or the errno that kept it from starting
  std::string output;
  std::string errors;

  bool succeeded() const { return end == ProgramEnd::exited && status == 0; }
  /// "exited with status 1", "did not answer in time".
  std::string ending_text() const;
};

/// Runs it without a shell, with no input and none of our descriptors. Past a limit, its process group is killed.
/// Returns on time even if it cannot be killed. Thread-safe.
ProgramRun run_program(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                       const ProgramLimits& limits = {});

/// The same for a program that must end by itself. Past the time limit it is left running, in a session of its own and
/// with no pipe to us, so that neither our exit nor a signal to our process group ends or blocks it. It inherits
/// `held_descriptor`, so a lock on that lasts as long as it runs.
ProgramRun run_program_without_killing(const std::filesystem::path& program, const std::vector<std::string>& arguments,
                                       const ProgramLimits& limits, int held_descriptor);

}  // namespace fabric_probe
