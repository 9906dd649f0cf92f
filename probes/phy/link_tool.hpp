#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "record/pci.hpp"
#include "record/units.hpp"
#include "support/subprocess.hpp"

namespace fabric_probe {

inline constexpr std::size_t most_tool_bytes = std::size_t{1} << 17;

/// mlxlink or mstlink, for one port. Around each firmware command it takes a semaphore in the adapter that nothing but
/// itself releases, so one that is killed can lock every later tool out. It is therefore never signalled, and only one
/// runs on an adapter at a time, counting any that an earlier probe left running.
struct LinkTool {
  std::filesystem::path program;
  PciAddress port;
  std::filesystem::path sysfs_root;
  std::chrono::steady_clock::time_point deadline;
  Seconds least_time_to_start{0};  // with less left, it would only be left running

  std::string name() const { return program.filename(); }
  /// With "-d PORT" before the arguments. Absent where the adapter did not come free in time.
  std::optional<ProgramRun> run(std::vector<std::string> arguments) const;
};

}  // namespace fabric_probe
