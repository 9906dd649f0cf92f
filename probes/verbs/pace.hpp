#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "record/units.hpp"

namespace fabric_probe {

/// The most writes that one post carries.
inline constexpr std::uint32_t longest_chain = 32;

/// How hard a sender pushes.
struct Pace {
  std::uint32_t message_bytes = 0;
  std::uint32_t queue_pairs = 1;
  std::uint32_t depth = 1;  // messages in flight on each QP
  std::uint32_t chain = 1;  // messages in each post, of which the last is signalled

  std::uint64_t bytes_in_flight() const { return std::uint64_t{message_bytes} * queue_pairs * depth; }
};

struct PaceLimits {
  std::uint32_t mtu_bytes = 0;
  std::size_t buffer_bytes = 0;
  std::uint32_t queue_pairs = 1;
  std::uint32_t send_queue_depth = 1;
  Seconds duration{0};
  std::optional<std::uint32_t> message_bytes;  // the user's choices
  std::optional<std::uint32_t> depth;
};

/// What keeps a link of this rate full while the sender is briefly kept from running, and still drains soon.
std::uint64_t bytes_to_keep_in_flight(Gbps rate);

/// A pace for the warm-up, which takes the user's choices as upper limits only, since the rate is still unknown.
Pace trial_pace(std::uint64_t bytes_in_flight, const PaceLimits& limits);

/// The pace for a link of this rate. The user's choices give way only where the flow could not end on time.
Pace steady_pace(Gbps rate, const PaceLimits& limits);

}  // namespace fabric_probe
