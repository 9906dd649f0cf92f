#include "runner/run/watchdog.hpp"

#include <cstdlib>

namespace fabric_probe {

Watchdog::Watchdog(Seconds limit, const StopFlag& stop, Seconds stop_grace, std::function<void()> bark)
    : limit_(limit), thread_([this, &stop, stop_grace, bark = std::move(bark)] {
        if (watch(stop, stop_grace)) {
          bark();
        }
      }) {}

Watchdog::~Watchdog() {
  {
    const std::lock_guard lock(mutex_);
    called_off_ = true;
  }
  called_off_changed_.notify_all();
  thread_.join();
}

void Watchdog::set_limit(Seconds limit) {
  const std::lock_guard lock(mutex_);
  limit_ = limit;
  since_limit_set_.restart();
}

bool Watchdog::watch(const StopFlag& stop, Seconds stop_grace) {
  const Seconds look_interval = stop_grace / 10;  // a signal handler cannot notify
  std::optional<Stopwatch> since_stop;
  std::unique_lock lock(mutex_);
  while (!called_off_changed_.wait_for(lock, look_interval, [this] { return called_off_; })) {
    if (stop && !since_stop) {
      since_stop.emplace();
    }
    if (since_limit_set_.elapsed() >= limit_ || (since_stop && since_stop->elapsed() >= stop_grace)) {
      return true;
    }
  }
  return false;
}

void exit_at_the_latest(Seconds limit, ExitCode code) {
  std::thread([limit, code] {
    std::this_thread::sleep_for(limit);
    std::_Exit(static_cast<int>(code));
  }).detach();
}

}  // namespace fabric_probe
