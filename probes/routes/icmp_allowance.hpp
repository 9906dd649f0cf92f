#pragma once

#include <algorithm>

#include "record/units.hpp"

namespace fabric_probe {

/// The tracer's estimate of how many more ICMP errors some routers will send to one address. It takes them to be as
/// strict as Linux is by default: six at once, then one a second.
class IcmpAllowance {
 public:
  static constexpr Seconds refill_time{1.02};  // the margin is for a router's coarse clock

  /// When another packet may be sent, if all those in flight are answered.
  Seconds ready_at(Seconds now) const {
    const double lacking = spent_at(now) + in_flight_ + 1 - burst * routers_;
    return lacking < rounding ? now : now + refill_time * lacking / routers_;
  }
  bool awaits_answers() const { return in_flight_ > 0; }

  void note_sent() { ++in_flight_; }
  void note_no_longer_in_flight() { --in_flight_; }
  /// Only answers count: a router charges nothing for an error that it does not send.
  void note_answer(Seconds now) {
    spent_ = std::min(spent_at(now) + 1, burst * routers_);
    updated_ = now;
  }
  void share_among(int routers) { routers_ = std::max(1, routers); }

 private:
  static constexpr double burst = 6;
  static constexpr double rounding = 1e-6;

  double spent_at(Seconds now) const { return std::max(0.0, spent_ - (now - updated_) / refill_time * routers_); }

  double spent_ = 0;
  Seconds updated_{0};
  int routers_ = 1;
  int in_flight_ = 0;
};

}  // namespace fabric_probe
