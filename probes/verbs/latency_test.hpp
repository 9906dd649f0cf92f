#pragma once

#include <optional>

#include "probes/verbs/signal_line.hpp"
#include "record/flow.hpp"

namespace fabric_probe {

/// One ping at a time, each under a new number.
class Pinger {
 public:
  Pinger(SignalLine& line, const WaitRules& rules) : line_(line), rules_(rules) {}

  void ping();
  /// Whether the latest ping was answered in time.
  bool await_pong(Seconds patience);

  /// Plays ping-pong for about this long. Absent where too few pings were answered. A ping that is lost ends the
  /// test on time, and its wait so far counts towards the maximum.
  std::optional<Latency> test_latency(Seconds budget);

 private:
  SignalLine& line_;
  WaitRules rules_;
  std::uint16_t number_ = 0;
};

}  // namespace fabric_probe
