#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "record/ceiling.hpp"
#include "tests/probes/sim/test_rig.hpp"

namespace fabric_probe::sim {
namespace {

constexpr double healthy_gbps = 391.5;

/// Two leaves of four nodes on each of two rails, without noise.
std::string quiet_fabric(const std::string& faults, const std::string& more = "") {
  return R"("nodes": 8, "rails": 2, "nodes_per_leaf": 4, "noise": 0, )" + more + R"( "faults": [)" + faults + "]";
}

TEST(SimulatedInventory, NamesAndSwitchPortsAreTheDocumentedOnes) {
  TestRig rig("");
  const NodeInventory& node = rig.inventory(7);
  EXPECT_EQ(node.host, "n7");
  EXPECT_EQ(node.ports[3].device, "mlx5_3");
  EXPECT_EQ(node.gpus[3].port, 3);
  EXPECT_EQ(node.gpus[3].distance, Distance::pix);
  const auto& cables = rig.simulation().fabric_map().cables;
  EXPECT_EQ(to_text(std::ranges::find(cables, node.ports[3].guid, &Cable::port_guid)->far_end), "leaf3-0:p13");
}

TEST(SimulatedInventory, AMissingAdapterLeavesItsGpuAFartherAndSlowerOne) {
  TestRig rig(quiet_fabric(R"({"kind": "missing", "link": "n1:mlx5_0:1"})"));
  ASSERT_EQ(rig.inventory(1).ports.size(), 1U);
  EXPECT_EQ(rig.inventory(1).gpus[0].distance, Distance::sys);
  EXPECT_LT(rig.gbps({.from = 1, .to = 0, .to_port = 1, .gpu = true}), healthy_gbps * 0.51);
}

TEST(SimulatedInventory, AcsShowsOnlyToRoot) {
  const std::string fault = R"({"kind": "acs", "link": "n0:mlx5_0:1"})";
  EXPECT_EQ(TestRig(quiet_fabric(fault)).inventory(0).gpus[0].acs, AcsState::unreadable);
  EXPECT_EQ(TestRig(quiet_fabric(fault, R"("root": true,)")).inventory(0).gpus[0].acs, AcsState::redirect);
}

TEST(SimulatedRates, HealthyLinksRunJustUnderTheirCeilingAtEveryRate) {
  for (const std::string rate : {"25", "100", "200", "400", "800"}) {
    TestRig rig(quiet_fabric("", R"("link_gbps": )" + rate + ","));
    const Gbps ceiling = host_ceiling(rig.inventory(0), rig.inventory(0).ports[0]).value();
    EXPECT_NEAR(rig.gbps({}) / ceiling.value, 0.985, 0.001) << rate;
  }
}

TEST(SimulatedRates, NoiseIsTheStandardDeviationOfOneSample) {
  TestRig rig(R"("nodes": 2, "rails": 1, "noise": 0.008)");
  constexpr int samples = 2000;
  double squares = 0;
  for (int sample = 0; sample < samples; ++sample) {
    squares += std::pow(rig.gbps({}) / healthy_gbps - 1, 2);
  }
  EXPECT_NEAR(std::sqrt(squares / samples), 0.008, 0.0004);
}

TEST(SimulatedRates, VirtualMachinesHaveSingleSamplesUpTo15PercentLow) {
  TestRig rig(quiet_fabric("", R"("vm": true,)"));
  double lowest = healthy_gbps;
  for (int sample = 0; sample < 1000; ++sample) {
    lowest = std::min(lowest, rig.gbps({}));
  }
  EXPECT_NEAR(lowest / healthy_gbps, 0.86, 0.01);
}

TEST(SimulatedRates, ASeedRepeatsAndAnotherDiffers) {
  EXPECT_EQ(TestRig(R"("nodes": 2, "seed": 5)").gbps({}), TestRig(R"("nodes": 2, "seed": 5)").gbps({}));
  EXPECT_NE(TestRig(R"("nodes": 2, "seed": 5)").gbps({}), TestRig(R"("nodes": 2, "seed": 6)").gbps({}));
}

TEST(SimulatedRates, ASlowDirectionLeavesTheOtherAndEveryCounterAlone) {
  TestRig rig(quiet_fabric(R"({"kind": "slow", "link": "n1:mlx5_0:1", "direction": "rx", "value": 0.9})"));
  const FlowSample inward = rig.run({.from = 0, .to = 1});
  EXPECT_NEAR(inward.measured.throughput->rate.value, healthy_gbps * 0.9, 0.1);
  EXPECT_TRUE(inward.sender_counters->empty());
  EXPECT_TRUE(inward.receiver_counters->empty());
  EXPECT_NEAR(rig.gbps({.from = 1, .to = 0}), healthy_gbps, 0.1);
  EXPECT_NEAR(rig.gbps({.from = 1, .to = 1}), healthy_gbps, 0.1) << "a loopback crosses no cable";
}

TEST(SimulatedRates, ASwitchCostsEachFlowThroughItOnce) {
  TestRig rig(quiet_fabric(R"({"kind": "switch", "switch": "leaf0-0", "value": 0.6})"));
  EXPECT_NEAR(rig.gbps({.from = 0, .to = 1}), healthy_gbps * 0.6, 0.1);
  EXPECT_NEAR(rig.gbps({.from = 5, .to = 1}), healthy_gbps * 0.6, 0.1);
  EXPECT_NEAR(rig.gbps({.from = 5, .to = 6}), healthy_gbps, 0.1);
}

TEST(SimulatedRates, ADowngradedUplinkSlowsHostMemoryButNotTheGpuBelowIt) {
  TestRig rig(quiet_fabric(R"({"kind": "pcie-speed", "link": "n0:mlx5_0:1", "hop": "uplink"})"));
  EXPECT_NEAR(rig.gbps({}), 230.5, 0.1);
  EXPECT_GT(rig.gbps({.gpu = true}), 385);
}

TEST(SimulatedRates, AdaptersUnderOneUplinkShareIt) {
  TestRig rig(quiet_fabric("", R"("shared_pcie_uplink": true,)"));
  EXPECT_EQ(rig.inventory(0).shared_limits.size(), 1U);
  EXPECT_NEAR(rig.gbps({}), healthy_gbps, 0.1);
  EXPECT_NEAR(rig.run_together({{}, {0, 2, 1, 1}})[0].measured.throughput->rate.value, 230.5, 0.1);
}

TEST(SimulatedRates, SmallMessagesAreBoundByTheMessageRate) {
  TestRig rig(quiet_fabric(""));
  EXPECT_NEAR(rig.gbps({.message_bytes = 64}), 12.8, 0.1);
  EXPECT_NEAR(rig.gbps({.message_bytes = 65536}), healthy_gbps, 0.1);
}

TEST(SimulatedUplinks, HealthyFlowsCollideAndWaitButPassAlone) {
  TestRig rig(quiet_fabric("", R"("uplinks_per_leaf": 1,)"));
  for (const FlowSample& sample : rig.run_together({{0, 4}, {1, 5}})) {
    EXPECT_NEAR(sample.measured.throughput->rate.value, healthy_gbps / 2, 0.1);
    EXPECT_GT(count_named(*sample.sender_counters, "port_xmit_wait"), 0U);
  }
  EXPECT_NEAR(rig.gbps({0, 4}), healthy_gbps, 0.1);
}

TEST(SimulatedUplinks, WithAdaptiveRoutingFlowsMeetOnlyWhereTheLeafIsOversubscribed) {
  for (const int uplinks : {4, 2}) {
    TestRig rig(quiet_fabric("", R"("adaptive_routing": true, "uplinks_per_leaf": )" + std::to_string(uplinks) + ","));
    for (const FlowSample& sample : rig.run_together({{0, 4}, {1, 5}, {2, 6}, {3, 7}})) {
      EXPECT_NEAR(sample.measured.throughput->rate.value, healthy_gbps * uplinks / 4, 0.1);
    }
  }
}

TEST(SimulatedUplinks, ALabelRepeatsARocePathAndFreshQpsDoNot) {
  TestRig rig(quiet_fabric("", R"("network": "roce",)"));
  const auto different_rates = [&](std::uint32_t label) {
    std::set<double> rates;
    for (int round = 0; round < 20; ++round) {
      const auto samples = rig.run_together({{.from = 0, .to = 4, .label = label},
                                             {.from = 1, .to = 5, .label = label},
                                             {.from = 2, .to = 6, .label = label}});
      rates.insert(samples[0].measured.throughput->rate.value);
    }
    return rates.size();
  };
  EXPECT_EQ(different_rates(7), 1U);
  EXPECT_GT(different_rates(0), 1U);
}

TEST(SimulatedUplinks, CongestionOnRoceShowsAsNotificationsAndOnlyUnderLoad) {
  TestRig rig(quiet_fabric(R"({"kind": "congestion", "all": true, "value": 0.3})", R"("network": "roce",)"));
  EXPECT_GT(rig.gbps({}), 380);
  const FlowSample loaded = rig.run_together({{0, 1}, {2, 3}})[0];
  EXPECT_LT(loaded.measured.throughput->rate.value, 120);
  EXPECT_GT(count_named(*loaded.sender_counters, "rp_cnp_handled"), 0U);
  EXPECT_GT(count_named(*loaded.receiver_counters, "np_cnp_sent"), 0U);
}

TEST(SimulatedLoss, GapsFollowTheLossAndTimeoutsFallOnTheOppositeFlow) {
  TestRig rig(quiet_fabric(R"({"kind": "loss", "link": "n0:mlx5_0:1", "direction": "tx", "value": 0.001})"));
  const FlowSample outward = rig.run({0, 1});
  const std::uint64_t gaps = count_named(*outward.sender_counters, "packet_seq_err");
  EXPECT_NEAR(static_cast<double>(gaps) / static_cast<double>(outward.measured.packets), 0.001, 0.0001);
  EXPECT_EQ(count_named(*outward.receiver_counters, "out_of_sequence"), gaps);
  EXPECT_LT(outward.measured.throughput->rate.value, healthy_gbps * 0.9);

  const FlowSample inward = rig.run({1, 0});
  EXPECT_EQ(count_named(*inward.sender_counters, "packet_seq_err"), 0U);
  EXPECT_GT(count_named(*inward.sender_counters, "local_ack_timeout_err"), 0U);
  EXPECT_GT(count_named(*inward.receiver_counters, "duplicate_request"), 0U);
}

TEST(SimulatedLoss, SixteenBitErrorCountersStickAtTheirMaximum) {
  TestRig rig(quiet_fabric(R"({"kind": "bit-errors", "link": "n1:mlx5_0:1", "value": 0.01})"));
  for (int flow = 0; flow < 8; ++flow) {
    rig.run({});
  }
  EXPECT_EQ(count_named(rig.snapshot(1).ports[0].counters, "symbol_error"), 65535U);
  EXPECT_GT(count_named(rig.snapshot(1).ports[0].counters, "out_of_sequence"), 65535U);
}

TEST(SimulatedLadder, EachBreakageStopsAtItsOwnRung) {
  struct Case {
    const char* fault;
    FlowStage stage;
    FailureCause cause;
  };
  for (const Case& each : std::initializer_list<Case>{
           {R"("memlock")", FlowStage::resources, FailureCause::memlock},
           {R"("qp-exhausted")", FlowStage::resources, FailureCause::qp_exhausted},
           {R"("no-gpudirect")", FlowStage::resources, FailureCause::gpu_memory},
           {R"("down")", FlowStage::addressing, FailureCause::port_down},
           {R"("gid-index", "value": 9)", FlowStage::addressing, FailureCause::bad_gid},
           {R"("gid-index", "value": 1)", FlowStage::tiny_write, FailureCause::no_answer},
           {R"("pkey")", FlowStage::tiny_write, FailureCause::no_answer},
           {R"("blackhole", "direction": "tx")", FlowStage::addressing, FailureCause::no_answer},
           {R"("loss", "value": 0.6)", FlowStage::tiny_write, FailureCause::no_answer},
           {R"("crash")", FlowStage::tiny_write, FailureCause::no_answer},
           {R"("acs", "value": 0)", FlowStage::tiny_write, FailureCause::rejected},
           {R"("mtu")", FlowStage::full_write, FailureCause::no_answer},
           {R"("freeze")", FlowStage::latency, FailureCause::no_answer},
           {R"("flap", "at": 0.3)", FlowStage::bandwidth, FailureCause::no_answer},
           {R"("corrupt")", FlowStage::payload, FailureCause::corrupt_data},
       }) {
    TestRig rig(quiet_fabric(std::string(R"({"host": "n1", "kind": )") + each.fault + "}", R"("network": "roce",)"));
    const FlowSample sample = rig.run({.gpu = true});
    ASSERT_TRUE(sample.failure) << each.fault;
    EXPECT_EQ(sample.failure->stage, each.stage) << each.fault;
    EXPECT_EQ(sample.failure->cause, each.cause) << each.fault;
    EXPECT_FALSE(rig.run({.from = 2, .to = 3, .gpu = true}).failure) << each.fault;
  }
}

TEST(SimulatedLadder, OnlyThePortThatFlapsKnowsWhyItsFlowBroke) {
  TestRig rig(quiet_fabric(R"({"kind": "flap", "link": "n0:mlx5_0:1", "at": 0.3, "value": 0.5})"));
  const FlowSample sample = rig.run({});
  EXPECT_EQ(sample.failure.value().cause, FailureCause::port_down);
  EXPECT_EQ(count_named(*sample.sender_counters, "link_downed"), 1U);
  EXPECT_EQ(count_named(*sample.receiver_counters, "link_downed"), 0U);
  EXPECT_FALSE(rig.run({}).failure) << "it is up again";
}

TEST(SimulatedLadder, OnIsolatedRailsASwappedCableReachesOnlyItsNewRail) {
  TestRig rig(
      quiet_fabric(R"({"kind": "swap", "link": "n0:mlx5_0:1", "with": "n0:mlx5_1:1"})", R"("isolated_rails": true,)"));
  EXPECT_TRUE(rig.run({}).failure);
  EXPECT_FALSE(rig.run({.to_port = 1}).failure);
  EXPECT_EQ(rig.inventory(0).ports[0].subnet, rig.inventory(1).ports[1].subnet);
}

TEST(SimulatedClock, AFlowCostsItsDurationAndASilentNodeTheWholeTimeout) {
  TestRig rig(quiet_fabric(R"({"kind": "freeze", "host": "n3"})"));
  Cluster& cluster = rig.simulation().cluster();
  const Seconds before = cluster.now();
  rig.run({});
  const Seconds after = cluster.now();
  // The rest is the coordinator's, for four trips.
  EXPECT_THAT((after - before).count(), testing::AllOf(testing::Gt(0.64), testing::Lt(0.7)));
  const auto replies = cluster.exchange({{2, SnapshotRequest{}}, {3, SnapshotRequest{}}}, Seconds{4});
  EXPECT_TRUE(replies[0]);
  EXPECT_FALSE(replies[1]);
  EXPECT_NEAR((cluster.now() - after).count(), 4, 1e-9);
}

TEST(SimulatedClock, AFlapSinceTheEarlierRunShowsOnlyAgainstItsHistory) {
  TestRig rig(quiet_fabric(R"({"kind": "flap", "link": "n0:mlx5_1:1", "earlier": true})"));
  const auto history = rig.simulation().earlier_ports();
  ASSERT_EQ(history.size(), 16U);
  const NodeSnapshot now = rig.snapshot(0);
  EXPECT_EQ(count_named(now.ports[0].counters, "link_downed"), history[0].link_downs);
  EXPECT_EQ(count_named(now.ports[1].counters, "link_downed"), history[1].link_downs + 1);
}

TEST(SimulatedRanks, EndsInSeparateSimulationsAgreeOnAFlow) {
  const std::string scenario =
      "{" + quiet_fabric(R"({"kind": "loss", "link": "n1:mlx5_0:1", "direction": "rx", "value": 0.001})") + "}";
  Simulation first(scenario, "s");
  Simulation second(scenario, "s");
  Node& sender = first.node(0);
  Node& receiver = second.node(1);
  const auto from = sender.prepare({{{.role = FlowRole::sender, .duration = Seconds{1}}}})[0].address;
  const auto to = receiver.prepare({{{.role = FlowRole::receiver, .duration = Seconds{1}}}})[0].address;
  sender.connect({{to}});
  receiver.connect({{from}});
  sender.measure({{true}});
  receiver.measure({{true}});
  const std::uint64_t gaps = count_named(*sender.finish({{0}})[0].counter_changes, "packet_seq_err");
  EXPECT_GT(gaps, 1000U);
  EXPECT_EQ(count_named(*receiver.finish({{0}})[0].counter_changes, "out_of_sequence"), gaps);
}

}  // namespace
}  // namespace fabric_probe::sim
