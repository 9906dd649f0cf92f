#pragma once

#include <atomic>

namespace fabric_probe {

/// Set once something has asked the run to stop.
using StopFlag = std::atomic<bool>;

/// From now on SIGTERM, SIGINT and SIGHUP set the returned flag, and a closed pipe or a file size limit is only a
/// failed write.
StopFlag& catch_stop_signals();

/// Keeps those signals from interrupting the calling thread, and the threads that it starts.
void shield_thread_from_stop_signals();

}  // namespace fabric_probe
