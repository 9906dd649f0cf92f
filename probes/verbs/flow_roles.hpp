#pragma once

#include <atomic>
#include <optional>

#include "probes/verbs/connection.hpp"
#include "probes/verbs/signal_line.hpp"
#include "record/messages.hpp"

namespace fabric_probe {

/// One end's part in the measure step.
struct FlowTask {
  Connection& connection;
  SignalLine& signals;
  Seconds duration;
  std::optional<std::uint32_t> message_bytes;
  std::optional<std::uint32_t> depth;
  bool tests_latency;
  Seconds first_write_patience;
  WaitRules rules;
  Seconds ping_spin;              // replaces the rules' own while a ping is awaited
  std::atomic<bool>& under_load;  // true while the bandwidth test runs
};

/// Climbs the ladder, and stops at the first rung that fails.
MeasuredEnd run_sender(const FlowTask& task);

/// Answers pings, then sleeps until the sender is done. Silence is for the sender to judge, so it is reported here
/// as `no_answer` only for the caller to check against the port's state.
MeasuredEnd run_receiver(const FlowTask& task);

}  // namespace fabric_probe
