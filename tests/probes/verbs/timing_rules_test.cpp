#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <random>

#include "probes/verbs/cpu_share.hpp"
#include "probes/verbs/pace.hpp"
#include "probes/verbs/payload.hpp"
#include "probes/verbs/rate_window.hpp"

namespace fabric_probe {
namespace {

constexpr Gbps window_link_rate{0.02};
constexpr std::uint32_t window_message_bytes = 16384;

/// A half-second window on a steady link. `seen` turns the time of each completion into the time it was noticed.
Throughput timed_through(const std::function<double(double)>& seen) {
  const double interval = window_message_bytes / bytes_in(window_link_rate, Seconds{1});
  RateWindow window(Seconds{0.5});
  const double opened = seen(0);
  double latest = opened;
  for (int message = 1; latest - opened < 0.5; ++message) {
    latest = std::max(latest, seen(message * interval));
    window.note(Seconds{latest - opened}, std::uint64_t{window_message_bytes} * message);
  }
  return window.throughput(window_message_bytes).value();
}

TEST(RateWindow, ALateWakeUpAtEitherEdgeChangesNothing) {
  const auto late_opening = [](double time) { return std::max(time, 0.04); };
  const auto late_closing = [](double time) { return time > 0.48 ? std::max(time, 0.55) : time; };

  EXPECT_NEAR(timed_through(late_opening).rate / window_link_rate, 1, 1e-6);
  EXPECT_NEAR(timed_through(late_closing).rate / window_link_rate, 1, 1e-6);
}

TEST(RateWindow, RandomLatenessLeavesNoBias) {
  std::mt19937 random(1);
  double sum = 0;
  for (int trial = 0; trial < 200; ++trial) {
    const auto late = [&](double time) { return time + static_cast<double>(random() % 1000) * 6e-6; };
    const double share = timed_through(late).rate / window_link_rate;
    EXPECT_NEAR(share, 1, 0.01);
    sum += share;
  }
  EXPECT_NEAR(sum / 200, 1, 0.0005);
}

TEST(RateWindow, AStallOfTheLinkCountsInFullAndShowsInTheWorstPart) {
  const Throughput stalled = timed_through([](double time) { return time > 0.2 ? time + 0.08 : time; });

  EXPECT_LE(stalled.rate / window_link_rate, 1 - 0.08 / 0.51);
  EXPECT_LT(stalled.worst_window / window_link_rate, 0.3);
}

TEST(RateWindow, NoCompletionIsNoRate) {
  EXPECT_FALSE(RateWindow(Seconds{0.5}).throughput(4096));
}

constexpr PaceLimits usual_pace_limits{
    .mtu_bytes = 4096, .buffer_bytes = 4 << 20, .queue_pairs = 2, .send_queue_depth = 256, .duration = Seconds{0.5}};

TEST(Pace, TheDefaultsFillTheFastestLinkAndDrainTheSlowestInTime) {
  const Pace fast = steady_pace(Gbps{800}, usual_pace_limits);
  EXPECT_GE(fast.message_bytes, 65536);
  EXPECT_GE(fast.bytes_in_flight(), bytes_in(Gbps{800}, Micros{100}));
  EXPECT_GT(fast.chain, 1);

  for (double rate = 0.01; rate < 1000; rate *= 1.3) {
    const Pace pace = steady_pace(Gbps{rate}, usual_pace_limits);
    EXPECT_LE(pace.bytes_in_flight(), bytes_in(Gbps{rate}, Seconds{0.15})) << rate;
    EXPECT_GE(pace.depth, 2 * pace.chain) << rate;
  }
}

TEST(Pace, TheUsersSizeAndDepthHoldUntilTheFlowCouldNotEndOnTime) {
  PaceLimits limits = usual_pace_limits;
  limits.message_bytes = 4 << 20;
  limits.depth = 128;

  const Pace fast = steady_pace(Gbps{400}, limits);
  EXPECT_EQ(fast.message_bytes, 4 << 20);
  EXPECT_EQ(fast.depth, 128);
  EXPECT_EQ(fast.queue_pairs, 2);
  EXPECT_LE(steady_pace(Gbps{0.01}, limits).bytes_in_flight(), bytes_in(Gbps{0.01}, Seconds{1.2}));
}

TEST(CpuShare, OnlyThreadsOnTheSameCpusCompete) {
  cpu_set_t first_socket{};
  cpu_set_t second_socket{};
  CPU_SET(0, &first_socket);
  CPU_SET(1, &first_socket);
  CPU_SET(2, &second_socket);
  const std::vector threads{first_socket, first_socket, second_socket, second_socket};

  EXPECT_FALSE(short_of_cpus(first_socket, threads));
  EXPECT_TRUE(short_of_cpus(second_socket, threads));
}

TEST(Payload, OneWrongByteIsPlacedAndShiftedDataFails) {
  std::vector<std::byte> bytes(4099);
  fill_payload(bytes, 7);
  ASSERT_FALSE(check_payload(bytes, 7));
  EXPECT_TRUE(check_payload(bytes, 8));
  EXPECT_TRUE(check_payload(std::span(bytes).subspan(256), 7));

  bytes.back() ^= std::byte{1};
  const auto damage = check_payload(bytes, 7);
  ASSERT_TRUE(damage);
  EXPECT_EQ(damage->first_offset, 4098);
  EXPECT_EQ(damage->wrong_bytes, 1);
}

}  // namespace
}  // namespace fabric_probe
