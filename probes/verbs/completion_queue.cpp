#include "probes/verbs/completion_queue.hpp"

#include <poll.h>

#include <algorithm>
#include <cerrno>

namespace fabric_probe {
namespace {

/// How soon a sleeping end notices an interrupt.
constexpr Seconds longest_completion_sleep{0.1};

}  // namespace

CompletionQueue::CompletionQueue(RdmaDevice& adapter, int entries)
    : verbs_(adapter.verbs()), channel_(own(verbs_, verbs_.create_comp_channel(adapter.context()))) {
  if (!channel_) {
    throw FlowError(FailureCause::other, call_failed("ibv_create_comp_channel", errno));
  }
  queue_ = own(verbs_, verbs_.create_cq(adapter.context(), entries, channel_.get()));
  if (!queue_) {
    throw adapter.queue_error("ibv_create_cq", errno, "before this flow had a QP");
  }
}

std::span<const ibv_wc> CompletionQueue::poll() {
  const int count = ibv_poll_cq(queue_.get(), static_cast<int>(batch_.size()), batch_.data());
  if (count < 0) [[unlikely]] {
    throw FlowError(FailureCause::other, "ibv_poll_cq failed");
  }
  return {batch_.data(), static_cast<std::size_t>(count)};
}

std::span<const ibv_wc> CompletionQueue::await(Seconds patience, const WaitRules& rules) {
  Seconds waited{0};
  std::optional<FlowClock::time_point> last_look;
  for (;;) {
    if (rules.interrupted->load(std::memory_order_relaxed)) [[unlikely]] {
      throw FlowError(FailureCause::interrupted, "the run was interrupted");
    }
    if (const auto completions = poll(); !completions.empty()) {
      return completions;
    }
    const auto now = FlowClock::now();
    waited += std::min<Seconds>(now - last_look.value_or(now), 1.5 * longest_completion_sleep);
    last_look = now;
    const Seconds left = std::min<Seconds>(patience - waited, rules.deadline - now);
    if (left <= Seconds{0}) {
      return {};
    }
    if (waited >= rules.spin) {
      if (const auto completions = sleep_then_poll(std::min(left, longest_completion_sleep)); !completions.empty()) {
        return completions;
      }
    }
  }
}

std::span<const ibv_wc> CompletionQueue::sleep_then_poll(Seconds longest) {
  if (!armed_) {
    if (const int error = ibv_req_notify_cq(queue_.get(), 0); error != 0) {
      throw FlowError(FailureCause::other, call_failed("ibv_req_notify_cq", error));
    }
    armed_ = true;
    // What completed before the request raises no event.
    if (const auto completions = poll(); !completions.empty()) {
      return completions;
    }
  }
  pollfd channel{.fd = channel_->fd, .events = POLLIN};
  const timespec timeout{.tv_nsec = std::chrono::ceil<std::chrono::nanoseconds>(longest).count()};
  if (ppoll(&channel, 1, &timeout, nullptr) > 0 && verbs_.get_cq_event(channel_.get()) == 0) {
    verbs_.ack_cq_event(queue_.get());
    armed_ = false;
  }
  return poll();
}

}  // namespace fabric_probe
