// The judgement of bonds' members, on simulated nodes whose ports are made out to be bonds of two.

#include "diagnosis/diagnose.hpp"
#include "probes/sim/dice.hpp"
#include "probes/sim/simulation.hpp"
#include "runner/coordinator.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

struct BondCase {
  int nodes = 6;
  std::uint64_t seed = 1;
  bool pins = true;
  bool counts = true;  // each member's packets
  std::string faults;
  // Of member 1 of n1.
  double sent_share = 1;
  double received_share = 1;
  std::uint64_t lost_when_sending = 0;
  MemberState state = MemberState::active;
};

/// One rail, so that a node has one end in a round.
class BondedCluster final : public Cluster {
 public:
  BondedCluster(Cluster& plain, BondCase bonds) : plain_(plain), bonds_(std::move(bonds)) {}

  const std::vector<std::string>& hosts() const override { return plain_.hosts(); }
  Seconds now() const override { return plain_.now(); }

  std::vector<std::optional<Reply>> exchange(std::vector<Call> calls, Seconds timeout) override {
    auto replies = plain_.exchange(calls, timeout);
    for (std::size_t index = 0; index < calls.size(); ++index) {
      std::visit([&](auto& reply) { bond(calls[index].node, reply); }, *replies[index]);
    }
    for (const Call& call : calls) {
      const auto* changeover = std::get_if<ChangeoverRequest>(&call.request);
      if (changeover != nullptr && !changeover->prepare.ends.empty()) {
        const FlowEnd& end = ends_[call.node] = changeover->prepare.ends.front();
        receivers_[end.flow_id] = end.role == FlowRole::receiver ? call.node : receivers_[end.flow_id];
      }
    }
    return replies;
  }

 private:
  MemberIndex member_of(const FlowEnd& end, FlowRole role) const {
    return role == FlowRole::sender && bonds_.pins
               ? end.bond_member.value_or(0)
               : static_cast<MemberIndex>(sim::Dice(bonds_.seed, end.flow_label, role).below(2));
  }

  bool is_on_the_bad_member(NodeIndex node, const FlowEnd& end, FlowRole role) const {
    return node == 1 && member_of(end, role) == 1;
  }

  void bond(NodeIndex /*node*/, const auto& /*reply*/) const {}

  void bond(NodeIndex node, NodeInventory& inventory) const {
    inventory.ports.front().bond_members = {{.netdev = "p0"},
                                            {.netdev = "p1", .state = node == 1 ? bonds_.state : MemberState::active}};
  }

  void bond(NodeIndex node, std::vector<MeasuredEnd>& ends) const {
    const FlowEnd& end = ends_.at(node);
    if (auto& throughput = ends.front().measured.throughput) {
      throughput->rate =
          throughput->rate * std::min(is_on_the_bad_member(node, end, FlowRole::sender) ? bonds_.sent_share : 1,
                                      is_on_the_bad_member(receivers_.at(end.flow_id), end, FlowRole::receiver)
                                          ? bonds_.received_share
                                          : 1);
    }
  }

  void bond(NodeIndex node, Changeover& changeover) const {
    std::vector<FinishedEnd>& ends = changeover.finished;
    if (ends.empty()) {
      return;
    }
    const FlowEnd& end = ends_.at(node);
    const bool sends = end.role == FlowRole::sender;
    if (sends && is_on_the_bad_member(node, end, end.role) && bonds_.lost_when_sending > 0) {
      ends.front().counter_changes = {
          {counter_named(DriverFamily::mlx5, CounterGroup::hardware, "packet_seq_err"), bonds_.lost_when_sending}};
    }
    if (auto& detail = ends.front().detail) {
      detail->pin_refusal = sends && !bonds_.pins ? "refused" : "";
      if (bonds_.counts || (sends && bonds_.pins)) {
        detail->bond_member = member_of(end, end.role);
      }
    }
  }

  Cluster& plain_;
  BondCase bonds_;
  std::map<NodeIndex, FlowEnd> ends_;
  std::map<std::uint64_t, NodeIndex> receivers_;
};

RunResult judge_bonds(const BondCase& bonds) {
  Simulation simulation(R"({"rails": 1, "gpus": false, "network": "roce", "nodes": )" + std::to_string(bonds.nodes) +
                            R"(, "seed": )" + std::to_string(bonds.seed) + R"(, "faults": [)" + bonds.faults + "]}",
                        "bonds");
  BondedCluster cluster(simulation.cluster(), bonds);
  return diagnose(
      run_probe(cluster, {.source = Source::simulated, .settings = {.seed = bonds.seed}}, simulation.fabric_map(), {}));
}

Answer member_answer(FindingCode code, std::optional<Direction> direction) {
  return {.code = code, .scope = Scope::link, .links = Names{"n1:mlx5_0:1"}, .direction = direction, .part = "p1"};
}

TEST(Bonds, HealthyOnesAreHealthyHoweverTheirMembersAreToldApart) {
  for (const bool pins : {true, false}) {
    for (const bool counts : {true, false}) {
      EXPECT_TRUE(is_healthy(judge_bonds({.pins = pins, .counts = counts})));
    }
  }
}

TEST(Bonds, AMemberThatIsAFewPercentSlowIsNamedInEitherDirection) {
  int unseen = 0;
  for (std::uint64_t seed = 1; seed <= 6; ++seed) {
    const int nodes = seed % 2 == 0 ? 2 : 6;
    EXPECT_TRUE(only_finding_is(judge_bonds({.nodes = nodes, .seed = seed, .sent_share = 0.94}),
                                member_answer(FindingCode::slow, Direction::tx)))
        << seed;
    // The switch's hash may keep every flow off the member, and the run must then say so.
    const RunResult receiving = judge_bonds({.nodes = nodes, .seed = seed, .received_share = 0.94});
    const auto says_unseen = [](const Gap& gap) {
      return gap.what.find("n1:mlx5_0:1") != std::string::npos && gap.what.ends_with("receives");
    };
    if (is_healthy(receiving) && std::ranges::any_of(receiving.not_covered, says_unseen)) {
      ++unseen;
    } else {
      EXPECT_TRUE(only_finding_is(receiving, member_answer(FindingCode::slow, Direction::rx))) << seed;
    }
    EXPECT_TRUE(only_finding_is(
        judge_bonds({.nodes = nodes, .seed = seed, .pins = false, .sent_share = 0.8, .received_share = 0.8}),
        member_answer(FindingCode::slow, std::nullopt)))
        << seed;
  }
  EXPECT_LE(unseen, 1);  // five flows or more all miss it once in 32 runs at most
}

TEST(Bonds, AMemberThatLosesPacketsAtFullRateIsNamed) {
  EXPECT_TRUE(
      only_finding_is(judge_bonds({.lost_when_sending = 100}), member_answer(FindingCode::lossy, Direction::tx)));
}

TEST(Bonds, ABondThatIsSlowAsAWholeNamesNoMember) {
  const RunResult result = judge_bonds({.faults = R"({"kind": "slow", "link": "n1:mlx5_0:1", "value": 0.7})"});

  ASSERT_TRUE(only_finding_is(result, {.code = FindingCode::slow, .links = Names{"n1:mlx5_0:1"}}));
  EXPECT_EQ(result.findings.front().part, std::nullopt);
}

TEST(Bonds, AMemberThatIsDownIsNamedAndAStandbyIsNot) {
  EXPECT_TRUE(only_finding_is(judge_bonds({.state = MemberState::down}),
                              {.code = FindingCode::low_rate, .links = Names{"n1:mlx5_0:1"}, .part = "p1"}));
  EXPECT_TRUE(is_healthy(judge_bonds({.state = MemberState::backup})));
}

}  // namespace
}  // namespace fabric_probe
