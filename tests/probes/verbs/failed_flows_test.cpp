#include <thread>

#include "tests/probes/verbs/flow_rig.hpp"

namespace fabric_probe {
namespace {

using testing::AllOf;
using testing::HasSubstr;

using FailedFlow = FlowRig;

TEST_F(FailedFlow, ADeadPathExhaustsItsRetriesOnTheTinyWrite) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(1).carries_bytes = 0;

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::tiny_write, FailureCause::no_answer));
  EXPECT_EQ(outcome.failure->completion_status, IBV_WC_RETRY_EXC_ERR);
  EXPECT_FALSE(outcome.receiver_failure);
  EXPECT_FALSE(outcome.measured.throughput);
  EXPECT_FALSE(outcome.measured.latency);
}

TEST_F(FailedFlow, AScreeningFlowGivesUpOnSilenceAtItsOwnPatience) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(0).dead_path = DeadPath::stays_silent;
  planned_port(1).carries_bytes = 0;
  const FlowEnd impatient{.patience = Seconds{0.01}};

  const RigOutcome outcome = run_flow({.sender = impatient, .receiver = impatient});

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::tiny_write, FailureCause::no_answer));
  EXPECT_FALSE(outcome.failure->completion_status);
  EXPECT_LT(outcome.measured.active, Seconds{1.5}) << "the patience of other flows";
}

TEST_F(FailedFlow, SilenceEndsALongFlowAndSparesItsNeighbour) {
  plan_nodes(LinkLayer::infiniband, 2, 2);
  planned_port(0).dead_path = DeadPath::stays_silent;
  planned_port(1).carries_bytes = 60'000;

  const auto outcomes = run_round({{.duration = Seconds{3600}}, {.sender = {.port = 1}, .receiver = {.port = 1}}});

  ASSERT_TRUE(failed_with(outcomes[0].failure, FlowStage::bandwidth, FailureCause::no_answer));
  EXPECT_FALSE(outcomes[0].failure->completion_status);
  EXPECT_TRUE(passed(outcomes[1]));
}

TEST_F(FailedFlow, APortThatDropsInMidFlowGivesTheFirstErrorAndNotTheFlushes) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(0).carries_bytes = 60'000;
  planned_port(0).goes_down_then = true;

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::bandwidth, FailureCause::port_down));
  EXPECT_EQ(outcome.failure->completion_status, IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(outcome.verified_bytes, 0);
}

TEST_F(FailedFlow, AReceiverReportsItsOwnFlap) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(1).carries_bytes = 0;
  before_measuring = [&] {
    cluster->change_port(1, 0, [](DoublePort& port) { port.up = false; });
    cluster->change_port(1, 0, [](DoublePort& port) { port.up = true; });
  };

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.receiver_failure, FlowStage::tiny_write, FailureCause::port_down));
  EXPECT_THAT(outcome.receiver_failure->detail, HasSubstr("came back"));
}

TEST_F(FailedFlow, ADownPortFailsBeforeAnyQueuePairIsMade) {
  plan_nodes(LinkLayer::ethernet);
  planned_port(1).up = false;

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::addressing, FailureCause::port_down));
  EXPECT_EQ(outcome.failure->seen_at, FlowRole::receiver);
}

TEST_F(FailedFlow, FullWritesThatVanishGiveTheLargestSizeThatWorks) {
  plan_nodes(LinkLayer::ethernet);
  planned_port(1).largest_packet_bytes = 1400;

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::full_write, FailureCause::no_answer));
  EXPECT_EQ(outcome.failure->largest_working_bytes, 1024);
}

TEST_F(FailedFlow, APathThatDiesBetweenTwoRungsIsNoSizeLimit) {
  plan_nodes(LinkLayer::ethernet);
  planned_port(1).carries_bytes = 1000;

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::full_write, FailureCause::no_answer));
  EXPECT_FALSE(outcome.failure->largest_working_bytes);
}

TEST_F(FailedFlow, TheJobsGidIndexIsEmptyWhileAnotherWorks) {
  plan_nodes(LinkLayer::ethernet);
  nodes[0].environment = {{"NCCL_IB_GID_INDEX", "7"}};

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::addressing, FailureCause::bad_gid));
  EXPECT_THAT(outcome.failure->detail, HasSubstr("index 7"));
  EXPECT_TRUE(passed(run_flow({.sender = {.gid_index = 3}})));
}

TEST_F(FailedFlow, AGidOfAnotherFamilyIsRefused) {
  plan_nodes(LinkLayer::ethernet);

  EXPECT_TRUE(
      failed_with(run_flow({.sender = {.gid_index = 1}}).failure, FlowStage::addressing, FailureCause::bad_gid));
}

TEST_F(FailedFlow, AnAddressThatNeverResolvesIsNoAnswer) {
  plan_nodes(LinkLayer::ethernet);
  planned_port(0).address_timeouts = 100;

  EXPECT_TRUE(failed_with(run_flow().failure, FlowStage::addressing, FailureCause::no_answer));
}

TEST_F(FailedFlow, TwoLimitedMembersShareNoPartition) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(0).pkeys = planned_port(1).pkeys = {0x7fff};

  EXPECT_TRUE(failed_with(run_flow().failure, FlowStage::addressing, FailureCause::no_shared_pkey));
}

TEST_F(FailedFlow, LockedMemoryTooSmallForAnyBufferOrQueue) {
  plan_nodes(LinkLayer::infiniband, 4);
  nodes[1].host.memlock_limit_bytes = 0;
  nodes[2].host.memlock_limit_bytes = 4096;
  nodes[3].host.memlock_limit_bytes = 32768;  // holds the buffers, but not the queues too

  for (NodeIndex limited = 1; limited < 4; ++limited) {
    const RigOutcome outcome = run_flow({.from = limited, .to = 0});

    ASSERT_TRUE(failed_with(outcome.failure, FlowStage::resources, FailureCause::memlock));
    EXPECT_THAT(outcome.failure->detail,
                HasSubstr(std::to_string(*nodes[limited].host.memlock_limit_bytes) + " bytes"));
  }
}

TEST_F(FailedFlow, NoMemoryForAQueuePairUnderAnAmpleLimitIsExhaustion) {
  plan_nodes(LinkLayer::infiniband);
  nodes[0].host.memlock_limit_bytes = 1 << 30;
  planned_port(0).free_queue_pairs = 2;

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::resources, FailureCause::qp_exhausted));
  EXPECT_THAT(outcome.failure->detail, AllOf(HasSubstr("2 of this flow's 3 QPs"), HasSubstr("131072")));
}

TEST_F(FailedFlow, ARefusedWriteIsRejected) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(1).refuses_remote_writes = true;

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::tiny_write, FailureCause::rejected));
  EXPECT_EQ(outcome.failure->completion_status, IBV_WC_REM_ACCESS_ERR);
}

TEST_F(FailedFlow, FlippedBitsAreFoundByTheReceiver) {
  plan_nodes(LinkLayer::infiniband);
  planned_port(1).corrupts_received_data = true;

  EXPECT_TRUE(failed_with(run_flow().receiver_failure, FlowStage::payload, FailureCause::corrupt_data));
}

TEST_F(FailedFlow, TheLastFlowsPayloadDoesNotPassForThisOnes) {
  plan_nodes(LinkLayer::infiniband);
  duration = Seconds{0.1};
  ASSERT_TRUE(passed(run_flow()));
  cluster->change_port(1, 0, [](DoublePort& port) { port.discards_received_data = true; });
  duration = Seconds{0.01};

  const RigOutcome outcome = run_flow();

  ASSERT_TRUE(failed_with(outcome.failure, FlowStage::payload, FailureCause::corrupt_data));
  EXPECT_THAT(outcome.failure->detail, testing::ContainsRegex("first at offset [0-7]$"));
}

TEST_F(FailedFlow, AnInterruptEndsALongFlowAndAnyLaterOne) {
  plan_nodes(LinkLayer::infiniband);
  duration = Seconds{3600};
  start();
  const std::jthread interrupter([&] {
    while (cluster->verbs().port(0, 0).packets_sent < 500) {
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    cluster->node(0).interrupt();
    cluster->node(1).interrupt();
  });

  EXPECT_EQ(run_flow().failure.value().cause, FailureCause::interrupted);
  EXPECT_TRUE(failed_with(run_flow().failure, FlowStage::tiny_write, FailureCause::interrupted));
}

}  // namespace
}  // namespace fabric_probe
