#include "runner/run/stop_signal.hpp"

#include <pthread.h>

#include <array>
#include <csignal>

namespace fabric_probe {
namespace {

constexpr std::array stop_signals{SIGTERM, SIGINT, SIGHUP};

StopFlag stop_was_signalled{false};
static_assert(StopFlag::is_always_lock_free, "it is set in a signal handler");

}  // namespace

StopFlag& catch_stop_signals() {
  struct sigaction action{};
  action.sa_handler = [](int /*signal*/) { stop_was_signalled = true; };
  action.sa_flags = SA_RESTART;
  for (const int signal : stop_signals) {
    struct sigaction inherited{};
    sigaction(signal, nullptr, &inherited);
    if (signal != SIGHUP || inherited.sa_handler != SIG_IGN) {  // nohup
      sigaction(signal, &action, nullptr);
    }
  }
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  return stop_was_signalled;
}

void shield_thread_from_stop_signals() {
  sigset_t blocked;
  sigemptyset(&blocked);
  for (const int signal : stop_signals) {
    sigaddset(&blocked, signal);
  }
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

}  // namespace fabric_probe
