#include "tests/probes/verbs/flow_rig.hpp"

namespace fabric_probe {
namespace {

using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::SizeIs;

using HostFlow = FlowRig;

TEST_F(HostFlow, InfinibandIsAddressedByLidAlone) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(1).mtu_bytes = 2048;

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(passed(outcome));
  ASSERT_TRUE(outcome.measured.latency);
  EXPECT_LE(outcome.measured.latency->p50, outcome.measured.latency->p99);
  EXPECT_LE(outcome.measured.latency->p99, outcome.measured.latency->max);
  EXPECT_EQ(inventories[1].ports[0].mtu_bytes, 2048);
  const auto queue_pairs = cluster->verbs().port(0, 0).ready_queue_pairs;
  ASSERT_THAT(queue_pairs, SizeIs(3));
  for (const ibv_qp_attr& queue_pair : queue_pairs) {
    EXPECT_EQ(queue_pair.ah_attr.is_global, 0);
    EXPECT_EQ(queue_pair.path_mtu, IBV_MTU_2048);
    EXPECT_LE(queue_pair.retry_cnt, 6);
  }
}

TEST_F(HostFlow, InfinibandUsesAGlobalRouteWhenEitherPortNeedsOne) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(1).requires_global_route = true;

  EXPECT_TRUE(passed(run_flow()));
}

TEST_F(HostFlow, InfinibandCrossesSubnetsByFloatingLid) {
  plan_nodes(LinkLayer::infiniband);
  for (NodeIndex node = 0; node < 2; ++node) {
    DoublePort& port = planned_port(node);
    port.floating_lid = static_cast<std::uint16_t>(0x0100 + node);
    Gid& routable = port.gids[1] = port.gids[0];
    routable[4] = 1;
    routable[5] = routable[7] = static_cast<std::uint8_t>(node);
  }

  EXPECT_TRUE(passed(run_flow()));
}

TEST_F(HostFlow, RoceUsesTheJobsClassAndOneFlowLabelForEachQueuePair) {
  plan_nodes(LinkLayer::ethernet);
  nodes[0].environment = {{"NCCL_IB_TC", "106"}, {"NCCL_IB_SL", "3"}, {"NCCL_IB_TIMEOUT", "22"}};

  ASSERT_TRUE(passed(run_flow({.sender = {.flow_label = 16383}})));

  std::vector<std::uint32_t> labels;
  for (const ibv_qp_attr& queue_pair : cluster->verbs().port(0, 0).ready_queue_pairs) {
    EXPECT_EQ(queue_pair.ah_attr.grh.sgid_index, 3);
    EXPECT_EQ(queue_pair.ah_attr.grh.traffic_class, 106);
    EXPECT_EQ(queue_pair.ah_attr.sl, 3);
    EXPECT_LT(queue_pair.timeout, 18);
    labels.push_back(queue_pair.ah_attr.grh.flow_label);
  }
  EXPECT_THAT(labels, ElementsAre(16383, 16383, 1));
}

TEST_F(HostFlow, PacketsAreCountedAsTheAdapterSentThem) {
  plan_nodes(LinkLayer::ethernet);
  planned_port(0).mtu_bytes = 1024;
  settings.message_bytes = 5000;

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(passed(outcome));
  EXPECT_EQ(outcome.measured.throughput->message_bytes, 5000);
  EXPECT_EQ(outcome.measured.packets, cluster->verbs().port(0, 0).packets_sent);
}

TEST_F(HostFlow, CountersAreReadAroundTheFlow) {
  plan_nodes(LinkLayer::infiniband);
  start();
  const char* counter = "class/infiniband/mlx5_0/ports/1/hw_counters/packet_seq_err";
  cluster->sysfs(0).write(counter, "40\n");
  before_measuring = [&] { cluster->sysfs(0).write(counter, "47\n"); };

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(outcome.sender_counters);
  EXPECT_EQ(counter_total(*outcome.sender_counters, CounterKind::sequence_error), 7);
}

TEST_F(HostFlow, AllRailsRunBothWaysAtOnceAndRegisterNothingNew) {
  plan_nodes(LinkLayer::infiniband, 2, 2);
  const FlowEnd second_rail{.port = 1};
  const std::vector<RigFlow> duplex{{0, 1}, {1, 0}, {0, 1, second_rail, second_rail}, {1, 0, second_rail, second_rail}};

  for (int round = 0; round < 2; ++round) {
    for (const RigOutcome& outcome : run_round(duplex)) {
      EXPECT_TRUE(passed(outcome));
    }
  }
  EXPECT_EQ(cluster->verbs().port(0, 1).registrations, 2);
}

TEST_F(HostFlow, ALoneNodeWritesToItself) {
  plan_nodes(LinkLayer::ethernet, 1);

  EXPECT_TRUE(passed(run_flow({.from = 0, .to = 0})));
}

TEST_F(HostFlow, NoPortNumberIsAssumed) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(0).number = 3;
  planned_port(1).number = 12;

  EXPECT_TRUE(passed(run_flow()));
}

TEST_F(HostFlow, OnlyRailPortsAreTouched) {
  plan_nodes(LinkLayer::infiniband, 1, 2);
  settings.discovery.hca_filter = "mlx5_1";
  start();

  EXPECT_FALSE(cluster->verbs().port(0, 0).opened);
  EXPECT_TRUE(cluster->verbs().port(0, 1).opened);
  EXPECT_THAT(cluster->node(0).snapshot({}).ports, ElementsAre(testing::Field(&PortSnapshot::port, 1)));
}

TEST_F(HostFlow, ASweptSizeBeyondTheBufferGetsALargerOne) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(0).rate = Gbps{10};
  const FlowEnd end{.message_bytes = 8 << 20};

  ASSERT_TRUE(passed(run_flow({.sender = end, .receiver = end})));

  EXPECT_EQ(cluster->verbs().port(1, 0).registrations, 3);
}

TEST_F(HostFlow, OneByteMessagesOneAtATimeStillRun) {
  plan_nodes(LinkLayer::infiniband);
  settings = {.message_bytes = 1, .queue_pairs = 1, .queue_depth = 1};

  EXPECT_TRUE(passed(run_flow()));
}

TEST_F(HostFlow, APartitionKeyAwayFromIndexZeroWorks) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(0).pkeys = {0x7fff, 0x8012};
  planned_port(1).pkeys = {0x7fff, 0x8005, 0x0012};

  EXPECT_TRUE(passed(run_flow({.sender = {.pkey_index = 1}, .receiver = {.pkey_index = 2}})));
}

TEST_F(HostFlow, AGidThatMovedAfterAFlapIsFoundAgain) {
  plan_nodes(LinkLayer::ethernet);
  ASSERT_TRUE(passed(run_flow()));

  cluster->change_port(0, 0, [](DoublePort& port) { port.up = false; });
  cluster->change_port(0, 0, [](DoublePort& port) {
    port.up = true;
    port.gids = {{0, port.gids[0]}, {41, port.gids[3]}};
  });

  EXPECT_TRUE(passed(run_flow()));
  EXPECT_EQ(cluster->verbs().port(0, 0).ready_queue_pairs.back().ah_attr.grh.sgid_index, 41);
}

TEST_F(HostFlow, OneLostAddressQueryFailsNothing) {
  plan_nodes(LinkLayer::ethernet);
  planned_port(0).address_timeouts = 1;

  EXPECT_TRUE(passed(run_flow()));
}

TEST_F(HostFlow, ALostPingEndsTheLatencyTestAndNotTheFlow) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(0).delivers_signals = 2;

  const RigOutcome outcome = run_flow();

  EXPECT_TRUE(passed(outcome));
  EXPECT_FALSE(outcome.measured.latency);
}

TEST_F(HostFlow, EightMebibytesOfLockedMemoryShrinkTheBuffers) {
  plan_nodes(LinkLayer::infiniband, 2, 4);
  nodes[1].host.memlock_limit_bytes = 8 << 20;

  EXPECT_TRUE(passed(run_flow()));
  EXPECT_TRUE(passed(run_flow({.from = 1, .to = 0, .sender = {.port = 3}, .receiver = {.port = 3}})));
  EXPECT_FALSE(inventories[0].buffers_shrunk);
  EXPECT_TRUE(inventories[1].buffers_shrunk);
  EXPECT_EQ(inventories[1].memlock_limit_bytes, 8 << 20);
}

TEST_F(HostFlow, AnUnfinishedRoundIsDropped) {
  plan_nodes(LinkLayer::infiniband);
  start();
  ASSERT_THAT(cluster->node(0).prepare({.ends = {FlowEnd{}}}), SizeIs(1));
  ASSERT_EQ(cluster->verbs().live_queue_pairs(), 3);

  EXPECT_TRUE(passed(run_flow()));
}

TEST_F(HostFlow, AStepThatDoesNotMatchTheRoundIsANodeError) {
  plan_nodes(LinkLayer::infiniband, 1);
  start();

  const Reply reply = serve(cluster->node(0), MeasureRequest{.go = {true}});

  EXPECT_THAT(std::get<NodeError>(reply).what, HasSubstr("prepared round"));
}

TEST_F(HostFlow, PcieLinksAreSampledOnlyWhileAFlowCrossesThem) {
  plan_nodes(LinkLayer::infiniband);
  start();
  const std::string adapter = "bus/pci/devices/" + rail_addresses(0).adapter;
  cluster->sysfs(0).write(adapter + "/aer_dev_correctable", "BadTLP 5\nTOTAL_ERR_COR 5\n");
  const NodeSnapshot idle = cluster->node(0).snapshot({});
  ASSERT_THAT(idle.hops, SizeIs(2));
  EXPECT_THAT(idle.hops, Each(testing::Field(&HopSample::under_load, std::nullopt)));
  EXPECT_EQ(idle.hops[1].aer->correctable, 5);
  EXPECT_THAT(idle.ports.at(0).counters, testing::Not(testing::IsEmpty()));

  duration = Seconds{0.2};
  before_measuring = [&] { cluster->sysfs(0).write(adapter + "/current_link_width", "8\n"); };
  ASSERT_TRUE(passed(run_flow()));
  cluster->sysfs(0).write(adapter + "/current_link_width", "1\n");

  const NodeSnapshot loaded = cluster->node(0).snapshot({});
  EXPECT_EQ(loaded.hops[0].under_load, (PcieLink{32, 16}));
  EXPECT_EQ(loaded.hops[1].under_load, (PcieLink{32, 8}));
}

}  // namespace
}  // namespace fabric_probe
