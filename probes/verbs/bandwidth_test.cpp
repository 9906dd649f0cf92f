#include "probes/verbs/bandwidth_test.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "probes/verbs/rate_window.hpp"

namespace fabric_probe {
namespace {

constexpr Seconds longest_warm_up{0.4};
constexpr Seconds bandwidth_review_interval{0.1};
/// A shaper's burst makes a slow link look fast at first, so the warm-up may not trust one step's rate.
constexpr std::uint64_t warm_up_growth = 4;

class BandwidthRun {
 public:
  BandwidthRun(WritePump& pump, CompletionQueue& completions, const PaceLimits& limits, const WaitRules& rules)
      : pump_(pump), completions_(completions), limits_(limits), rules_(rules) {}

  /// Returns at a completion, with the link full, and gives the rate last seen.
  Gbps warm_up() {
    const auto started = now_;
    const Seconds shortest = std::min(limits_.duration / 20, longest_warm_up / 4);
    std::uint64_t in_flight = bytes_to_keep_in_flight(Gbps{0});
    for (bool first_step = true;; first_step = false) {
      pump_.set_pace(trial_pace(in_flight, limits_));
      const Progress before = progress();
      const auto goal = before.bytes + pump_.pace().bytes_in_flight();
      while (turn() && pump_.completed_bytes() < goal && now_ - started < longest_warm_up) {
      }
      const Gbps rate = rate_since(before);
      const std::uint64_t wanted = bytes_to_keep_in_flight(rate);
      const bool settled = !first_step && wanted <= in_flight * warm_up_growth && now_ - started >= shortest;
      if (settled || now_ - started >= longest_warm_up || now_ >= rules_.deadline) {
        return rate;
      }
      in_flight = std::min(wanted, in_flight * warm_up_growth);
    }
  }

  std::optional<Throughput> time_window(RateWindow& window, Gbps paced_for,
                                        const std::function<void()>& still_running) {
    pump_.set_pace(steady_pace(paced_for, limits_));
    const Progress opened = progress();
    Progress reviewed = opened;
    while (now_ - opened.time < limits_.duration && turn()) {
      window.note(now_ - opened.time, pump_.completed_bytes() - opened.bytes);
      if (now_ - reviewed.time >= bandwidth_review_interval) {
        // A stall during the warm-up must not hold the whole flow back.
        if (const Gbps rate = rate_since(reviewed); rate > paced_for * 1.5) {
          paced_for = rate;
          pump_.set_pace(steady_pace(rate, limits_));
        }
        reviewed = progress();
        still_running();
      }
    }
    return window.throughput(pump_.pace().message_bytes);
  }

  void drain() {
    while (!pump_.drained() && collect()) {
    }
  }

 private:
  struct Progress {
    FlowClock::time_point time;
    std::uint64_t bytes;
  };

  Progress progress() const { return {now_, pump_.completed_bytes()}; }

  Gbps rate_since(const Progress& before) const {
    return rate_of(pump_.completed_bytes() - before.bytes, std::max(now_ - before.time, FlowClock::duration{1}));
  }

  /// False at the deadline.
  bool collect() {
    const auto completed = completions_.await(silence_limit, rules_);
    const auto previous = std::exchange(now_, FlowClock::now());
    pump_.reap(completed);
    if (completed.empty() && now_ - previous >= silence_limit) {
      throw FlowError(FailureCause::no_answer,
                      fmt::format("no write completed for {:.1f} s", Seconds(now_ - previous).count()));
    }
    return !completed.empty() && now_ < rules_.deadline;
  }

  bool turn() {
    pump_.top_up();
    return collect();
  }

  WritePump& pump_;
  CompletionQueue& completions_;
  const PaceLimits& limits_;
  const WaitRules& rules_;
  FlowClock::time_point now_ = FlowClock::now();  // of the latest completion
};

}  // namespace

Throughput test_bandwidth(WritePump& pump, CompletionQueue& completions, const PaceLimits& limits,
                          const WaitRules& rules, const std::function<void()>& still_running) {
  RateWindow window(limits.duration);
  BandwidthRun run(pump, completions, limits, rules);
  const auto throughput = run.time_window(window, run.warm_up(), still_running);
  if (!throughput) {
    throw FlowError(FailureCause::other, "the flow's time ran out before its bandwidth could be timed");
  }
  run.drain();
  return *throughput;
}

}  // namespace fabric_probe
