#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <span>

#include "probes/verbs/rdma_device.hpp"
#include "record/units.hpp"

namespace fabric_probe {

using FlowClock = std::chrono::steady_clock;

inline FlowClock::time_point after(FlowClock::time_point start, Seconds time) {
  return start + std::chrono::duration_cast<FlowClock::duration>(time);
}

/// A path that has completed nothing for this long is dead.
inline constexpr Seconds silence_limit{1.5};

/// What bounds every wait of one end.
struct WaitRules {
  FlowClock::time_point deadline;
  const std::atomic<bool>* interrupted = nullptr;
  Seconds spin{0};  // how long to poll before going to sleep
};

/// A CQ with its own completion channel, used by one thread at a time.
class CompletionQueue {
 public:
  CompletionQueue(RdmaDevice& adapter, int entries);

  ibv_cq* handle() const { return queue_.get(); }

  /// What has completed, up to one batch, good or bad. Valid until the next call.
  std::span<const ibv_wc> poll();

  /// As `poll`, but waits. Empty once patience or the deadline has run out; throws FlowError when interrupted.
  /// Time for which this thread was kept from running is not counted against its patience.
  std::span<const ibv_wc> await(Seconds patience, const WaitRules& rules);

 private:
  std::span<const ibv_wc> sleep_then_poll(Seconds longest);

  Verbs& verbs_;
  Owned<ibv_comp_channel> channel_;
  Owned<ibv_cq> queue_;
  bool armed_ = false;
  std::array<ibv_wc, 32> batch_{};
};

}  // namespace fabric_probe
