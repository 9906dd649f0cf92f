#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "record/flow.hpp"

namespace fabric_probe {

/// Turns the times at which completions were seen into a rate.
///
/// A completion can be seen late but never early. So each end of the timed window is the completion, among those
/// near that end, that was seen least late. The same rule at both ends leaves no bias, and a stall between them
/// counts in full.
class RateWindow {
 public:
  /// The window opens at a completion, at time 0 with 0 bytes.
  explicit RateWindow(Seconds duration);

  /// `bytes` have completed since the window opened. Allocates nothing.
  void note(Seconds time, std::uint64_t bytes) {
    if (time >= next_mark_ && marks_.size() < marks_.capacity()) {
      marks_.push_back({time, bytes});
      next_mark_ = std::min(time + mark_spacing_, duration_);
    }
  }

  Seconds part_length() const { return part_length_; }

  /// Absent where nothing completed.
  std::optional<Throughput> throughput(std::uint32_t message_bytes) const;

 private:
  struct Mark {
    Seconds time;
    std::uint64_t bytes;
  };

  Gbps average() const;
  Gbps slowest_part() const;

  Seconds duration_;
  Seconds part_length_;
  Seconds mark_spacing_;
  Seconds next_mark_;
  std::vector<Mark> marks_;
};

}  // namespace fabric_probe
