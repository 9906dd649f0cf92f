#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>

#include "runner/run/clock.hpp"

namespace fabric_probe {

using Rank = int;
inline constexpr Rank first_rank = 0;

enum class LetterKind {
  hello,    // a node's leader reports at start-up
  request,  // an encoded Request
  reply,    // an encoded Reply, with its request's serial
  ping,     // answered by a pong with the same serial, even while a request is stuck
  pong,
  stop,            // upwards: this rank got a signal. Downwards: end the running flows
  leave,           // the report is out; the serial is the exit code
  leave_together,  // the same, and every rank is there to finalise MPI
  request_bundle,  // to a relay: its own request, then those of its group
  reply_bundle     // from a relay: some or all of their replies
};

struct Letter {
  Rank peer = 0;  // where it goes, or where it came from
  LetterKind kind = LetterKind::ping;
  std::uint64_t serial = 0;
  std::string body;
};

/// Messages between ranks. No call ever waits for a peer. For one thread only.
class Mailbox {
 public:
  virtual ~Mailbox() = default;

  virtual void send(Letter letter) = 0;
  /// Also moves earlier sends along.
  virtual std::optional<Letter> receive() = 0;
  virtual bool all_sent() = 0;
};

/// How long to sleep between polls. MPI cannot wait without spinning, so naps grow with the silence: a quick answer
/// is seen quickly, and a long wait costs next to nothing.
class PollingPace {
 public:
  void note_activity() { silence_.restart(); }

  Seconds nap() const { return std::clamp(silence_.elapsed() / 4, Seconds(200e-6), Seconds(8e-3)); }

 private:
  Stopwatch silence_;
};

}  // namespace fabric_probe
