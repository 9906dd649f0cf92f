#pragma once

#include <cstdint>
#include <optional>
#include <span>

#include "probes/verbs/connection.hpp"

namespace fabric_probe {

enum class SignalKind : std::uint8_t {
  ping,
  pong,
  loading,  // the bandwidth test has begun, or is still running
  done
};

struct FlowSignal {
  SignalKind kind = SignalKind::ping;
  std::uint16_t number = 0;  // a pong repeats its ping's
};

/// Small writes with immediate data between the two ends of a flow. The receiver learns of each from a completion,
/// so it can sleep, and its CPU never has to read the buffer, which may be in a GPU.
class SignalLine {
 public:
  /// Posts the receives, so make it before the peer can send.
  explicit SignalLine(Connection& connection);

  /// Dropped where the line is broken or the peer has acknowledged none of a queueful.
  void send(FlowSignal signal);
  /// Absent once patience or the deadline has run out, or the line is broken.
  std::optional<FlowSignal> await(Seconds patience, const WaitRules& rules);

  /// The first bad completion.
  const std::optional<ibv_wc>& breakage() const { return breakage_; }
  std::uint64_t sent() const { return sent_; }

 private:
  std::optional<FlowSignal> next_signal();
  void replenish_receives();

  Connection& connection_;
  std::span<const ibv_wc> unread_;
  std::uint64_t sent_ = 0;
  std::uint64_t acknowledged_ = 0;
  std::uint32_t receives_posted_ = 0;
  std::optional<ibv_wc> breakage_;
};

}  // namespace fabric_probe
