#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tests/probes/sim/test_rig.hpp"

namespace fabric_probe::sim {
namespace {

constexpr double ideal_gbps = 391.5;

/// Three leaves of four nodes and four uplinks, on one rail, without noise.
std::string three_leaves(const std::string& more, const std::string& faults = "") {
  return R"("nodes": 12, "rails": 1, "nodes_per_leaf": 4, "noise": 0, )" + more + (more.empty() ? "" : ",") +
         R"( "faults": [)" + faults + "]";
}

std::string on_uplink(const std::string& fields) {
  return R"({"uplink": "leaf0-0/2", )" + fields + "}";
}

std::uint64_t gaps_in(const FlowSample& sample) {
  return count_named(*sample.sender_counters, "packet_seq_err");
}

double loss_in(const FlowSample& sample) {
  return static_cast<double>(gaps_in(sample)) / static_cast<double>(sample.measured.packets);
}

double latency_us(TestRig& rig, const RigFlow& flow) {
  return rig.run(flow).measured.latency.value().p50.count();
}

template <typename Holds>
double share_of_flows(TestRig& rig, const RigFlow& flow, Holds holds) {
  constexpr int flows = 400;
  int count = 0;
  for (int run = 0; run < flows; ++run) {
    count += holds(rig.run(flow)) ? 1 : 0;
  }
  return static_cast<double>(count) / flows;
}

bool lost_packets(const FlowSample& sample) {
  return gaps_in(sample) > 0;
}

bool broke(const FlowSample& sample) {
  return sample.failure.has_value();
}

TEST(UntidyRates, ASpreadIsABoundThatLastsAcrossFlowsAndDays) {
  const std::string cluster = R"("nodes": 200, "rails": 1, "noise": 0, "link_spread": 0.015, "hardware_seed": 4)";
  TestRig rig(cluster);
  TestRig next_day(cluster + R"(, "seed": 9)");
  std::vector<double> shortfalls;
  for (NodeIndex node = 0; node < 200; node += 2) {
    const double rate = rig.gbps({node, node + 1});
    EXPECT_EQ(next_day.gbps({node, node + 1}), rate);
    shortfalls.push_back(1 - rate / ideal_gbps);
  }
  std::ranges::sort(shortfalls);
  EXPECT_NEAR(shortfalls.front(), 0, 0.0005);
  EXPECT_NEAR(shortfalls[50], 0.005, 0.002) << "the worse of two ends";
  EXPECT_NEAR(shortfalls.back(), 0.0145, 0.0005);
}

TEST(UntidyRates, GpusAndSocketsEachSlowOnlyTheirOwnMemory) {
  const std::string cluster = R"("nodes": 2, "rails": 4, "noise": 0, )";
  TestRig gpus(cluster + R"("gpu_spread": 0.3)");
  TestRig sockets(cluster + R"("socket_spread": 0.3)");
  const double ideal_gpu_gbps = TestRig(cluster + R"("seed": 1)").gbps({.gpu = true});
  EXPECT_NEAR(gpus.gbps({}), ideal_gbps, 0.1);
  EXPECT_LT(gpus.gbps({.gpu = true}), ideal_gpu_gbps);
  EXPECT_EQ(sockets.gbps({.gpu = true}), ideal_gpu_gbps);
  EXPECT_EQ(sockets.gbps({0, 1, 0, 0}), sockets.gbps({0, 1, 1, 1}));
  EXPECT_NE(sockets.gbps({0, 1, 0, 0}), sockets.gbps({0, 1, 2, 2}));
}

TEST(UntidyRates, NoiseShrinksWithAFlowsLengthOnlyWhereAsked) {
  const auto deviation = [](const std::string& more, double seconds) {
    TestRig rig(R"("nodes": 2, "rails": 1, "noise": 0.008)" + more);
    double squares = 0;
    for (int sample = 0; sample < 500; ++sample) {
      squares += std::pow(rig.gbps({.duration = Seconds{seconds}}) / ideal_gbps - 1, 2);
    }
    return std::sqrt(squares / 500);
  };
  EXPECT_NEAR(deviation(R"(, "noise_shrinks": true)", 0.5), 0.008, 0.0008);
  EXPECT_NEAR(deviation(R"(, "noise_shrinks": true)", 2), 0.004, 0.0004);
  EXPECT_NEAR(deviation("", 2), 0.008, 0.0008);
}

TEST(UntidyCounters, BackgroundLossAndTicksHaveTheStatedMeans) {
  TestRig rig(R"("nodes": 400, "rails": 1, "background_loss": 1e-5, "congestion_ticks": 0.008, "noise": 0)");
  double loss = 0;
  double ticks = 0;
  for (NodeIndex node = 0; node < 400; ++node) {
    const FlowSample sample = rig.run({node, node ^ 1});
    loss += loss_in(sample) / 400;
    ticks += static_cast<double>(count_named(*sample.sender_counters, "port_xmit_wait")) /
             static_cast<double>(sample.measured.packets) / 400;
  }
  EXPECT_NEAR(loss, 1e-5, 1e-6);
  EXPECT_NEAR(ticks, 0.008, 0.0015);
}

TEST(UntidyCounters, StrayBurstsHitFewFlowsHard) {
  TestRig rig(three_leaves(R"("bursts_per_s": 0.2, "burst_packets": 500)"));
  EXPECT_NEAR(share_of_flows(rig, {}, lost_packets), 0.095, 0.04);
  EXPECT_NEAR(share_of_flows(rig, {}, [](const FlowSample& sample) { return gaps_in(sample) > 100; }), 0.08, 0.04);
}

TEST(UntidyLatency, GrowsWithHopsAndDiffersLastinglyByCable) {
  TestRig plain(three_leaves(R"("switch_latency_us": 1)"));
  EXPECT_NEAR(latency_us(plain, {0, 4}) - latency_us(plain, {0, 1}), 2, 1e-6);
  TestRig rig(three_leaves(R"("switch_latency_us": 1, "latency_spread_us": 0.5)"));
  EXPECT_EQ(latency_us(rig, {0, 1}), latency_us(rig, {1, 0}));
  EXPECT_NE(latency_us(rig, {0, 1}), latency_us(rig, {0, 2}));
  EXPECT_NEAR(latency_us(rig, {0, 1}) - latency_us(plain, {0, 1}), 0.5, 0.5);
}

TEST(ScatteredJobs, TheMapAndTheFaultsFollowTheHostsSeats) {
  TestRig rig(three_leaves(R"("scattered": true, "leaves_per_rail": 5)",
                           R"({"kind": "switch", "switch": "leaf0-1", "value": 0.5})"));
  const auto& cables = rig.simulation().fabric_map().cables;
  std::set<std::string> ports;
  std::vector<std::string> leaves;
  for (NodeIndex node = 0; node < 12; ++node) {
    ports.insert(to_text(cables[node].far_end));
    leaves.push_back(cables[node].far_end.switch_name);
  }
  EXPECT_EQ(ports.size(), 12U);
  EXPECT_FALSE(std::ranges::is_sorted(leaves));
  ASSERT_THAT(leaves, testing::Contains("leaf0-1"));
  for (NodeIndex node = 1; node < 12; ++node) {
    const bool through_it = leaves[node] == "leaf0-1" || leaves[0] == "leaf0-1";
    EXPECT_NEAR(rig.gbps({0, node}), ideal_gbps * (through_it ? 0.5 : 1), 0.1) << node;
  }
}

TEST(FaultyUplinks, LossHitsTheQpsHashedToItAndAcknowledgementsGoTheirOwnWay) {
  TestRig rig(three_leaves("", on_uplink(R"("kind": "loss", "direction": "tx", "value": 0.01)")));
  const double either_of_two_qps = 1 - 0.75 * 0.75;
  const auto timed_out = [](const FlowSample& sample) {
    return count_named(*sample.sender_counters, "local_ack_timeout_err") > 0;
  };
  EXPECT_NEAR(share_of_flows(rig, {0, 4}, lost_packets), either_of_two_qps, 0.08);
  EXPECT_EQ(share_of_flows(rig, {4, 0}, lost_packets), 0);
  EXPECT_NEAR(share_of_flows(rig, {4, 0}, timed_out), either_of_two_qps, 0.08);
  EXPECT_EQ(share_of_flows(rig, {0, 1}, timed_out), 0);
  EXPECT_EQ(share_of_flows(rig, {4, 8}, timed_out), 0);
}

TEST(FaultyUplinks, ABlackHoleBreaksSomeFlowsEachWayAndALabelRepeatsTheOutcome) {
  TestRig rig(three_leaves(R"("network": "roce")", on_uplink(R"("kind": "blackhole", "direction": "rx")")));
  EXPECT_NEAR(share_of_flows(rig, {4, 0}, broke), 0.44, 0.08);
  EXPECT_NEAR(share_of_flows(rig, {0, 4}, broke), 0.44, 0.08);
  EXPECT_THAT(share_of_flows(rig, {.from = 4, .to = 0, .label = 5}, broke), testing::AnyOf(0, 1));
}

TEST(FaultyUplinks, RoutesAvoidOneThatIsDownUntilNoneIsLeft) {
  const std::string down = R"({"kind": "down", "uplink": "leaf0-0/0"})";
  TestRig rig(three_leaves(R"("uplinks_per_leaf": 2)", down));
  EXPECT_EQ(share_of_flows(rig, {0, 4}, broke), 0);
  EXPECT_NEAR(rig.run_together({{0, 4}, {1, 8}})[0].measured.throughput->rate.value, ideal_gbps / 2, 0.1);
  TestRig cut_off(three_leaves(R"("uplinks_per_leaf": 1)", down));
  EXPECT_TRUE(cut_off.run({0, 4}).failure);
  EXPECT_FALSE(cut_off.run({0, 1}).failure);
}

TEST(FaultyUplinks, AdaptiveRoutingDilutesThem) {
  const std::string adaptive = R"("adaptive_routing": true)";
  EXPECT_NEAR(loss_in(TestRig(three_leaves(adaptive, on_uplink(R"("kind": "loss", "value": 0.004)"))).run({0, 4})),
              0.001, 0.0001);
  TestRig slow(three_leaves(adaptive, on_uplink(R"("kind": "slow", "value": 0.2)")));
  EXPECT_NEAR(slow.gbps({0, 4}), ideal_gbps, 0.1);
  EXPECT_NEAR(slow.run_together({{0, 4}, {1, 5}, {2, 6}, {3, 7}})[0].measured.throughput->rate.value, ideal_gbps * 0.8,
              0.1);
}

TEST(FaultyUplinks, UnderDestinationRoutingOneHostTakesAllOfTheHarm) {
  TestRig rig(
      three_leaves(R"("destination_routing": true)", on_uplink(R"("kind": "slow", "direction": "rx", "value": 0.5)")));
  const FlowSample inward = rig.run({4, 2});
  EXPECT_NEAR(inward.measured.throughput->rate.value, ideal_gbps / 2, 0.1);
  EXPECT_TRUE(inward.sender_counters->empty());
  EXPECT_NEAR(rig.gbps({9, 2}), ideal_gbps / 2, 0.1);
  for (const RigFlow& spared : {RigFlow{4, 1}, RigFlow{2, 4}, RigFlow{1, 2}}) {
    EXPECT_NEAR(rig.gbps(spared), ideal_gbps, 0.1);
  }
}

TEST(FaultySpines, CostAFlowBetweenAnyTwoLeavesOnce) {
  TestRig plain(three_leaves(R"("uplinks_per_leaf": 1)"));
  TestRig rig(three_leaves(R"("uplinks_per_leaf": 1)", R"({"kind": "loss", "spine": "spine0", "value": 0.001},
                                                          {"kind": "latency", "spine": "spine0", "value": 5})"));
  EXPECT_NEAR(loss_in(rig.run({4, 8})), 0.001, 0.0001);
  EXPECT_NEAR(latency_us(rig, {8, 0}) - latency_us(plain, {8, 0}), 5, 1e-6);
  EXPECT_EQ(gaps_in(rig.run({0, 1})), 0U);
}

TEST(UnevenFaults, EachPortKeepsItsOwnShareOfTheHarm) {
  TestRig rig(R"("nodes": 64, "rails": 1, "nodes_per_leaf": 32, "noise": 0, "faults": [
      {"kind": "switch", "switch": "leaf0-0", "value": 0.6, "uneven": 0.5, "reach": 0.75}])");
  std::vector<double> harmed;
  for (NodeIndex node = 0; node < 32; ++node) {
    const double share = rig.gbps({node, 40}) / ideal_gbps;
    EXPECT_NEAR(rig.gbps({41, node}) / ideal_gbps, share, 1e-9);
    if (share < 0.99) {
      harmed.push_back(share);
    }
  }
  EXPECT_NEAR(static_cast<double>(harmed.size()), 24, 6);
  EXPECT_NEAR(std::ranges::min(harmed), 0.62, 0.021);
  EXPECT_NEAR(std::ranges::max(harmed), 0.78, 0.021);
}

TEST(LateFaults, BeginWithTheFirstRoundAfterTheirTime) {
  TestRig rig(
      three_leaves(R"("uplinks_per_leaf": 1)", R"({"kind": "slow", "uplink": "leaf0-0/0", "value": 0.3, "at": 1},
                                                          {"kind": "slow", "host": "n0", "value": 0.5, "at": 0.3})"));
  EXPECT_NEAR(rig.gbps({0, 4}), ideal_gbps, 0.1);
  EXPECT_NEAR(rig.gbps({0, 4}), ideal_gbps * 0.5, 0.1);
  EXPECT_NEAR(rig.gbps({0, 4}), ideal_gbps * 0.3, 0.1);
}

TEST(LateFaults, APortThatGoesDownCutsItsFlowAndCountsIt) {
  TestRig rig(three_leaves("", R"({"kind": "down", "link": "n0:mlx5_0:1", "at": 0.3})"));
  EXPECT_EQ(rig.inventory(0).ports[0].state, PortState::active);
  const FlowSample sample = rig.run({});
  EXPECT_EQ(sample.failure.value().stage, FlowStage::bandwidth);
  EXPECT_EQ(count_named(*sample.sender_counters, "link_downed"), 1U);
  EXPECT_EQ(rig.snapshot(0).ports[0].state, PortState::down);
}

}  // namespace
}  // namespace fabric_probe::sim
