#pragma once

#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>

#include "runner/commands/command.hpp"
#include "runner/run/clock.hpp"
#include "runner/run/stop_signal.hpp"

namespace fabric_probe {

/// How long mpirun may take to start every rank and connect them.
inline constexpr Seconds start_up_limit{180};

/// Calls `bark` once, on a thread of its own, when time is up or a stop has gone unheeded for `stop_grace`.
class Watchdog {
 public:
  Watchdog(Seconds limit, const StopFlag& stop, Seconds stop_grace, std::function<void()> bark);
  /// Waits for a bark that has begun.
  ~Watchdog();
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

  /// Counted from now.
  void set_limit(Seconds limit);

 private:
  bool watch(const StopFlag& stop, Seconds stop_grace);

  std::mutex mutex_;
  std::condition_variable called_off_changed_;
  bool called_off_ = false;
  Seconds limit_;
  Stopwatch since_limit_set_;
  std::thread thread_;
};

/// Ends the process with this code if it is still there by then, whatever it is stuck in.
void exit_at_the_latest(Seconds limit, ExitCode code);

}  // namespace fabric_probe
