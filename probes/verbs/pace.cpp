#include "probes/verbs/pace.hpp"

#include <algorithm>
#include <bit>

namespace fabric_probe {
namespace {

constexpr Seconds link_time_in_flight{0.08};
constexpr Seconds longest_drain{0.75};
constexpr std::uint64_t least_bytes_in_flight = std::uint64_t{32} << 10;
/// 5 ms at 400 Gb/s: longer than a busy CPU usually keeps a thread waiting. It costs no memory, as messages share it.
constexpr std::uint64_t most_bytes_in_flight = std::uint64_t{256} << 20;
constexpr std::uint64_t most_bytes_in_chain = std::uint64_t{2} << 20;
constexpr std::uint64_t largest_paced_message_bytes = std::uint64_t{1} << 20;
/// Completions come at least this many times in a windowful, so that the link never waits for the next post.
constexpr std::uint64_t completions_per_window = 8;

std::uint64_t whole_bytes_in(Gbps rate, Seconds time) {
  return static_cast<std::uint64_t>(bytes_in(rate, time));
}

std::uint64_t paced_message_bytes(std::uint64_t bytes_in_flight, const PaceLimits& limits) {
  const std::uint64_t share = bytes_in_flight / std::max(completions_per_window, std::uint64_t{2} * limits.queue_pairs);
  return std::clamp<std::uint64_t>(std::bit_floor(share), limits.mtu_bytes, largest_paced_message_bytes);
}

/// `bytes_in_flight` is rounded up to whole messages on every QP, within the limits.
Pace fitted_pace(std::uint64_t message_bytes, std::uint32_t queue_pairs, std::uint64_t bytes_in_flight,
                 std::uint64_t chain_bytes, const PaceLimits& limits) {
  message_bytes = std::min<std::uint64_t>(message_bytes, limits.buffer_bytes);
  const std::uint64_t row_bytes = message_bytes * queue_pairs;
  const std::uint64_t deepest = std::min(limits.depth.value_or(limits.send_queue_depth), limits.send_queue_depth);
  const std::uint64_t depth =
      std::min(std::max<std::uint64_t>((bytes_in_flight + row_bytes - 1) / row_bytes, 2), deepest);
  const std::uint64_t chain = std::min(depth / 4, std::min(chain_bytes, most_bytes_in_chain) / message_bytes);
  return {.message_bytes = static_cast<std::uint32_t>(message_bytes),
          .queue_pairs = queue_pairs,
          .depth = static_cast<std::uint32_t>(depth),
          .chain = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(std::bit_floor(chain), 1, longest_chain))};
}

}  // namespace

std::uint64_t bytes_to_keep_in_flight(Gbps rate) {
  return std::clamp(whole_bytes_in(rate, link_time_in_flight), least_bytes_in_flight, most_bytes_in_flight);
}

Pace trial_pace(std::uint64_t bytes_in_flight, const PaceLimits& limits) {
  const std::uint64_t message_bytes =
      std::min<std::uint64_t>(paced_message_bytes(bytes_in_flight, limits), limits.message_bytes.value_or(UINT32_MAX));
  return fitted_pace(message_bytes, limits.queue_pairs, bytes_in_flight, bytes_in_flight / completions_per_window,
                     limits);
}

Pace steady_pace(Gbps rate, const PaceLimits& limits) {
  const std::uint64_t scaled_in_flight = bytes_to_keep_in_flight(rate);
  std::uint64_t message_bytes = paced_message_bytes(scaled_in_flight, limits);
  std::uint32_t queue_pairs = limits.queue_pairs;
  if (limits.message_bytes) {
    const std::uint64_t largest_in_time =
        std::max(std::bit_floor(whole_bytes_in(rate, longest_drain / 2)), message_bytes);
    message_bytes = std::min<std::uint64_t>(*limits.message_bytes, largest_in_time);
    // QPs share the link, so the others' half-sent messages would be missing from a count of so few completions.
    if (message_bytes > std::max(whole_bytes_in(rate, limits.duration / 10), scaled_in_flight / 2)) {
      queue_pairs = 1;
    }
  }
  const std::uint64_t in_flight =
      limits.depth ? std::max(whole_bytes_in(rate, longest_drain), scaled_in_flight) : scaled_in_flight;
  return fitted_pace(message_bytes, queue_pairs, in_flight, scaled_in_flight / completions_per_window, limits);
}

}  // namespace fabric_probe
