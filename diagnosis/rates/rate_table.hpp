#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "diagnosis/inquiry.hpp"

namespace fabric_probe {

/// An end is a link with the memory behind it; a side is one direction of an end.
using EndIndex = std::uint32_t;
using Side = std::uint32_t;

constexpr Side side_of(EndIndex end, FlowRole role) {
  return end * 2 + (role == FlowRole::receiver ? 1 : 0);
}
constexpr FlowRole role_of(Side side) {
  return side % 2 == 0 ? FlowRole::sender : FlowRole::receiver;
}

struct Observation {
  Side sender = 0;
  Side receiver = 0;
  FlowIndex flow = 0;
  bool alone = false;      // a retest
  bool congested = false;  // it crossed leaves under load, and the counters show that it waited
  Gbps rate;

  Side partner_of(Side side) const { return side == sender ? receiver : sender; }
};

/// What a side can do. A flow runs at the least of its two sides and its path, so this is the mean of the samples
/// that are within noise of the side's best; lower ones were held back by something else.
struct Level {
  Gbps rate;
  std::size_t samples = 0;
};

enum class SideState : std::uint8_t {
  good,
  low,      // no good result yet
  blamed,   // has a finding, or awaits its retests
  unproven  // low, with too few good partners to say that it is the cause
};

using ObservationTest = std::function<bool(const Observation&)>;

/// The rates of one kind of flow, filed by side, with what each side is expected to reach.
class RateTable {
 public:
  /// The last ends are each link's host memory, in link order. Only the first `judged` ends can be blamed.
  RateTable(std::vector<FlowEndpoint> all_ends, std::size_t judged, std::size_t link_count,
            std::vector<Observation> all_observations, double slow_share);

  const FlowEndpoint& end_at(Side side) const { return ends[side / 2]; }
  Side host_side(LinkIndex link, FlowRole role) const { return side_of(first_host_end_ + link, role); }
  std::span<const std::uint32_t> observations_of(Side side) const { return of_side_[side]; }

  /// Of what the slower of its two sides should reach.
  double share_of_expected(const Observation& seen) const {
    return seen.rate / std::min(expected[seen.sender], expected[seen.receiver]);
  }
  bool is_as_fast(Side partner, Side side) const { return expected[partner] >= expected[side] * (1 - tolerance / 2); }

  /// The flow ran as fast as a slower partner can, which says nothing of the side's own limit.
  bool only_filled_partner(const Observation& seen, Side side) const;

  /// Absent without samples, or where the best ones only show that a slower partner was filled.
  std::optional<Level> level(Side side, const ObservationTest& counts) const;

  /// The standard error of a level with this many samples, as a share.
  double standard_error(std::size_t samples) const;
  /// The same for a subject whose own samples, as shares of its expected rate, may scatter more than the run's do: a
  /// busy CPU does that. Leave out samples that may have collided.
  double standard_error(std::size_t samples, const std::vector<double>& own_shares) const;

  std::vector<FlowEndpoint> ends;
  std::size_t judged_ends;
  std::vector<Observation> observations;
  double tolerance;              // the shortfall that matters
  double noise = 0;              // standard deviation of one sample, as a share; can be exactly 0
  std::vector<Gbps> expected;    // by side
  std::vector<SideState> state;  // by side

 private:
  double estimate_noise() const;

  EndIndex first_host_end_;
  IndexLists of_side_;
};

/// The mean of the rates that noise alone could have put below the highest. `rates` must not be empty.
Gbps mean_near_best(std::span<const Gbps> rates, double noise);

}  // namespace fabric_probe
