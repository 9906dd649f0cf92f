// ECE, incast and bonds, through the real coordinator, engine and diagnosis.

#include <gmock/gmock.h>

#include "diagnosis/diagnose.hpp"
#include "runner/round_runner.hpp"
#include "tests/doubles/double_cluster.hpp"
#include "tests/runner/simulated/answers.hpp"
#include "topology/rails.hpp"

namespace fabric_probe {
namespace {

class RoceOverDoubles : public testing::Test {
 protected:
  RoceOverDoubles() {
    record.header.settings.flow_duration = Seconds{0.01};
    record.header.settings.deadline = Seconds{600};
    // Rates and latencies here depend on this machine's load, so only a member at a fiftieth of the rate may count.
    Thresholds& limits = record.header.thresholds;
    limits.slow_share = 0.9;
    limits.path_slow_share = 0.99;
    limits.ceiling_share = 0;
    limits.latency_excess_us = 1e6;
  }

  void plan_nodes(int count) {
    for (int index = 0; index < count; ++index) {
      nodes.push_back(healthy_double_node(index, LinkLayer::ethernet));
    }
  }

  void plan_ece(EceSupport sender, EceSupport receiver) {
    plan_nodes(2);
    port_of(0).ece = sender;
    port_of(0).ece_options = sender == EceSupport::full ? 0x3000'0003 : 0;
    port_of(1).ece = receiver;
    port_of(1).ece_options = receiver == EceSupport::full ? 0x3000'0006 : 0;
  }

  void plan_bonds(int count) {
    plan_nodes(count);
    for (int index = 0; index < count; ++index) {
      port_of(index).bond_members.resize(2);
    }
  }

  DoublePort& port_of(int node) { return nodes.at(node).host.ports.front(); }

  void run_round(Round round) {
    RoundRunner runner(cluster.emplace(nodes), record);
    runner.discover();
    record.links = match_rails(record.nodes, {});
    for (FlowPlan& flow : round) {
      flow.duration = record.header.settings.flow_duration;
    }
    runner.run({round}, record.header.settings.deadline, [] {});
  }

  /// The options of each end's QPs, after a flow from n0 to n1.
  std::array<std::vector<std::uint32_t>, 2> negotiate() {
    run_round({{.sender = {0}, .receiver = {1}}});
    EXPECT_EQ(record.flows.at(0).failure.value_or(FlowFailure{}).detail, "");
    return {cluster->verbs().port(0, 0).ece_in_use, cluster->verbs().port(1, 0).ece_in_use};
  }

  RunResult probe() {
    record = run_probe(cluster.emplace(nodes), record.header, {}, {});
    return diagnose(record);
  }

  void TearDown() override { EXPECT_THAT(cluster->verbs().violations(), testing::IsEmpty()); }

  static constexpr Gbps slow_member_rate{0.002};
  std::vector<DoubleNode> nodes;
  std::optional<DoubleCluster> cluster;
  RunRecord record;
};

TEST_F(RoceOverDoubles, BothEndsUseTheEceOptionsThatBothHave) {
  plan_ece(EceSupport::full, EceSupport::full);
  EXPECT_THAT(negotiate(), testing::Each(std::vector<std::uint32_t>(3, 0x3000'0002)));
}

TEST_F(RoceOverDoubles, EceIsLeftOffWhereTheReceiversFirmwareHasNone) {
  plan_ece(EceSupport::full, EceSupport::query_only);
  EXPECT_THAT(negotiate(), testing::Each(std::vector<std::uint32_t>(3, 0)));
}

TEST_F(RoceOverDoubles, EceIsLeftOffWhereTheSendersDriverHasNone) {
  plan_ece(EceSupport::none, EceSupport::full);
  EXPECT_THAT(negotiate(), testing::Each(std::vector<std::uint32_t>(3, 0)));
}

TEST_F(RoceOverDoubles, EceIsLeftOffWhereTheJobTurnsItOff) {
  plan_ece(EceSupport::full, EceSupport::full);
  nodes[0].environment = {{"NCCL_IB_ECE_ENABLE", "0"}};
  EXPECT_THAT(negotiate(), testing::Each(std::vector<std::uint32_t>(3, 0)));
}

TEST_F(RoceOverDoubles, AnotherVendorsEceOptionsFailAsTheJobWould) {
  plan_ece(EceSupport::full, EceSupport::full);
  port_of(0).ece_vendor = 0x14e4;
  run_round({{.sender = {0}, .receiver = {1}}});
  EXPECT_THAT(record.flows.at(0).failure.value().detail, testing::HasSubstr("NCCL_IB_ECE_ENABLE=0"));
}

TEST_F(RoceOverDoubles, TheSendersOfAnIncastShareOneReceiveBuffer) {
  plan_nodes(4);
  Round round;
  for (const LinkIndex sender : {1, 2, 3}) {
    round.push_back({.sender = {sender}, .receiver = {0}, .kind = FlowKind::incast});
  }
  run_round(round);

  EXPECT_THAT(record.flows, testing::IsEmpty());
  ASSERT_EQ(record.special_flows.size(), 3);
  for (const SpecialFlow& flow : record.special_flows) {
    EXPECT_EQ(flow.sample.failure.value_or(FlowFailure{}).detail, "");
    EXPECT_TRUE(flow.sample.measured.throughput);
  }
  EXPECT_EQ(cluster->verbs().port(0, 0).registrations, 2);
}

TEST_F(RoceOverDoubles, WrongBytesInAnIncastAreReported) {
  plan_nodes(3);
  port_of(0).corrupts_received_data = true;
  run_round({{.sender = {1}, .receiver = {0}, .kind = FlowKind::incast},
             {.sender = {2}, .receiver = {0}, .kind = FlowKind::incast}});

  EXPECT_THAT(diagnose(record).findings, testing::Contains(testing::Field(&Finding::code, FindingCode::corrupt_data)));
}

TEST_F(RoceOverDoubles, OneSlowMemberOfABondIsNamed) {
  plan_bonds(3);
  port_of(1).bond_members[1].tx_rate = slow_member_rate;
  port_of(1).has_ethernet_statistics = false;  // so only pinning tells its members apart

  EXPECT_TRUE(only_finding_is(probe(), {.code = FindingCode::slow,
                                        .scope = Scope::link,
                                        .links = Names{"n1:mlx5_0:1"},
                                        .direction = Direction::tx,
                                        .part = "eth0p1"}));
}

TEST_F(RoceOverDoubles, CountersNameTheMemberWhereQpsCannotBePinned) {
  plan_bonds(2);
  port_of(0).pins_to_members = false;
  Round round{{.sender = {0}, .receiver = {1}, .flow_label = 1, .kind = FlowKind::bond_member, .bond_member = 0}};
  run_round(round);

  const SpecialFlow& flow = record.special_flows.at(0);
  EXPECT_THAT(flow.sender.pin_refusal, testing::HasSubstr("mlx5dv_modify_qp_lag_port"));
  const auto sent = cluster->verbs().port(0, 0).bond_members;
  const auto received = cluster->verbs().port(1, 0).bond_members;
  EXPECT_EQ(sent.at(1 - flow.sender.bond_member.value()).packets_sent, 0);
  EXPECT_EQ(received.at(1 - flow.receiver.bond_member.value()).packets_received, 0);
}

TEST_F(RoceOverDoubles, MembersThatNothingTellsApartAreSaidNotToBeJudged) {
  plan_bonds(2);
  for (const int node : {0, 1}) {
    port_of(node).pins_to_members = port_of(node).has_ethernet_statistics = false;
  }

  const RunResult result = probe();

  EXPECT_TRUE(is_healthy(result));
  EXPECT_THAT(result.not_covered, testing::Contains(testing::Field(
                                      &Gap::why, testing::HasSubstr("not judged, since QPs cannot be pinned"))));
}

}  // namespace
}  // namespace fabric_probe
