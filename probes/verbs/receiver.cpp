#include "probes/verbs/flow_roles.hpp"

namespace fabric_probe {
namespace {

/// Once the sender has been heard, wait for longer than it waits for any one write.
constexpr Seconds known_sender_patience = silence_limit + Seconds{0.5};

/// Returns when the sender says that it is done.
void follow_sender(const FlowTask& task, FlowStage& stage) {
  Seconds patience = task.first_write_patience;
  while (const auto signal = task.signals.await(patience, task.rules)) {
    patience = known_sender_patience;
    if (signal->kind == SignalKind::done) {
      return;
    }
    if (signal->kind == SignalKind::ping) {
      task.signals.send({.kind = SignalKind::pong, .number = signal->number});
      stage = FlowStage::latency;
    } else {
      task.under_load = true;
      stage = FlowStage::bandwidth;
    }
  }
  if (const auto& breakage = task.signals.breakage()) {
    throw_bad_completion(*breakage);
  }
  throw FlowError(FailureCause::no_answer, "the sender fell silent");
}

}  // namespace

MeasuredEnd run_receiver(const FlowTask& task) {
  MeasuredEnd result;
  FlowStage stage = FlowStage::tiny_write;
  try {
    follow_sender(task, stage);
  } catch (const FlowError& error) {
    result.failure = error.at(stage, FlowRole::receiver);
  }
  task.under_load = false;
  return result;
}

}  // namespace fabric_probe
