#include "probes/verbs/latency_test.hpp"

#include <algorithm>
#include <vector>

namespace fabric_probe {
namespace {

constexpr std::size_t fewest_round_trips = 5;
constexpr std::size_t most_round_trips = 100'000;
/// How long the test may go on to get its fewest round trips: enough for the transport to resend one lost ping.
constexpr Seconds latency_extension{0.2};

Micros nearest_rank(const std::vector<FlowClock::duration>& sorted, std::size_t percent) {
  return sorted[(sorted.size() * percent + 99) / 100 - 1];
}

}  // namespace

void Pinger::ping() {
  line_.send({.kind = SignalKind::ping, .number = ++number_});
}

bool Pinger::await_pong(Seconds patience) {
  while (const auto signal = line_.await(patience, rules_)) {
    if (signal->kind == SignalKind::pong && signal->number == number_) {
      return true;
    }
  }
  return false;
}

std::optional<Latency> Pinger::test_latency(Seconds budget) {
  std::vector<FlowClock::duration> round_trips;
  round_trips.reserve(most_round_trips);
  FlowClock::duration unanswered{0};
  const auto started = FlowClock::now();
  for (auto sent = started; round_trips.size() < most_round_trips && sent < rules_.deadline;) {
    const Seconds allowed = round_trips.size() < fewest_round_trips ? budget + latency_extension : budget;
    const Seconds left = allowed - (sent - started);
    if (left <= Seconds{0}) {
      break;
    }
    ping();
    const bool answered = await_pong(left);
    const auto now = FlowClock::now();
    if (!answered) {
      unanswered = now - sent;
      break;
    }
    round_trips.push_back(now - sent);
    sent = now;
  }
  if (round_trips.size() < fewest_round_trips) {
    return std::nullopt;
  }
  std::ranges::sort(round_trips);
  return Latency{.p50 = nearest_rank(round_trips, 50) / 2,
                 .p99 = nearest_rank(round_trips, 99) / 2,
                 .max = Micros(std::max(round_trips.back(), unanswered)) / 2};
}

}  // namespace fabric_probe
