// Priorities, pauses and incast on a simulated RoCE fabric.

#include <set>

#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

const RunHeader incast_night{.settings = {.profile = Profile::nightly, .deadline = Seconds{1800}}};

/// Small enough for a nightly run: three leaves of five on one rail.
std::string roce_rail(const std::string& faults, const std::string& fields = "") {
  return R"({"nodes": 15, "rails": 1, "nodes_per_leaf": 5, "gpus": false, "network": "roce", )" + fields +
         R"("faults": [)" + faults + "]}";
}

RunResult judge_roce(const std::string& faults, const std::string& fields = "") {
  return judge_scenario(small_cluster(faults, R"("network": "roce")" + fields));
}

/// The drift note that stands beside a finding on one port's settings. It is taken out of the result.
std::string take_drift_note(RunResult& result) {
  const auto note = std::ranges::find(result.findings, FindingCode::drift, &Finding::code);
  if (note == result.findings.end()) {
    return "";
  }
  std::string summary = note->summary;
  result.findings.erase(note);
  return summary;
}

Answer config_answer(Answer answer, Severity severity, Names mentions) {
  answer.severity = severity;
  answer.cause_class = CauseClass::config;
  answer.mentions = std::move(mentions);
  return answer;
}

TEST(RoceQos, OnePortWithoutPfcIsNamedAndNoCable) {
  RunResult result = judge_roce(on_bad_link("no-pfc"), R"(, "adaptive_routing": true)");

  EXPECT_EQ(take_drift_note(result), "n5: PFC is off on 1 port, and on for priority 3 on most like ports");
  EXPECT_TRUE(only_finding_is(
      result, config_answer(link_answer(FindingCode::qos_mismatch), Severity::suspect, {"No cable", "dcb pfc"})));
  EXPECT_EQ(link_named(result, bad_link).status, LinkStatus::affected);
}

TEST(RoceQos, APortThatTrustsPcpAndLosesPacketsUnderLoadIsAFault) {
  RunResult result = judge_scenario(roce_rail(R"({"kind": "trust-pcp", "host": "n5"})"), incast_night);

  EXPECT_THAT(take_drift_note(result), testing::HasSubstr("the trust mode is pcp"));
  EXPECT_TRUE(only_finding_is(result, config_answer({.code = FindingCode::qos_mismatch, .hosts = Names{"n5"}},
                                                    Severity::fault, {"on priority 0", "--trust dscp"})));
}

TEST(RoceQos, AJobWithoutATrafficClassIsANoteUntilItLosesPackets) {
  const std::string unset = R"({"kind": "traffic-class", "all": true})";
  const Answer answer = wide_answer(FindingCode::qos_mismatch, Scope::fabric);

  EXPECT_TRUE(only_finding_is(judge_roce(unset, R"(, "adaptive_routing": true)"),
                              config_answer(answer, Severity::note, {"NCCL_IB_TC is unset", "NCCL_IB_TC=106"})));
  EXPECT_TRUE(only_finding_is(judge_scenario(roce_rail(unset), incast_night),
                              config_answer({.code = FindingCode::qos_mismatch, .links = Names{}}, Severity::suspect,
                                            {"NCCL_IB_TC=106", "its flows lost"})));
  const RunResult cured = judge_roce(unset + R"(, {"kind": "nccl", "all": true, "name": "NCCL_IB_TC", "text": "106"})");
  EXPECT_TRUE(std::ranges::all_of(cured.findings, is_congestion_note)) << describe_findings(cured);
}

TEST(RoceQos, ASwitchThatRewritesDscpIsSeenByItsReceivers) {
  EXPECT_TRUE(only_finding_is(judge_roce(R"({"kind": "switch-remarks", "switch": "leaf2-1"})"),
                              config_answer(wide_answer(FindingCode::qos_mismatch, Scope::network_switch, "leaf2-1"),
                                            Severity::suspect, {"receives the job's traffic on priority 0"})));
}

TEST(RoceQos, AFabricThatIsLossyByDesignIsHealthy) {
  const std::string lossy = R"({"kind": "no-pfc", "all": true}, {"kind": "switch-no-pfc", "all": true})";
  for (const char* fields : {"", R"("fabric_map": false, )", R"("vm": true, )", R"("uplinks_per_leaf": 2, )"}) {
    const JudgedRun run = simulate_run(roce_rail(lossy, fields), incast_night);
    EXPECT_TRUE(is_healthy(run.result)) << fields;
    EXPECT_GT(counter_total(*run.record.special_flows.at(0).sample.sender_counters, CounterKind::sequence_error), 0);
  }
  EXPECT_TRUE(is_healthy(judge_roce(lossy + R"(, {"kind": "adapter", "host": "n5", "value": 200})")));
}

TEST(RoceQos, LossOnlyUnderLoadIsConfigurationAndNamesNoCable) {
  const RunResult result = judge_roce(R"({"kind": "switch-no-pfc", "all": true})", R"(, "uplinks_per_leaf": 2)");

  EXPECT_TRUE(is_healthy(result));
  EXPECT_THAT(result.findings,
              testing::Contains(testing::AllOf(testing::Field(&Finding::summary, testing::HasSubstr("lost packets")),
                                               testing::Field(&Finding::cause_class, CauseClass::config),
                                               testing::Field(&Finding::links, testing::IsEmpty()))))
      << describe_findings(result);
}

TEST(RocePauses, AStormNamesItsSourceAndNoSlowCable) {
  Answer answer = link_answer(FindingCode::pause_storm);
  answer.mentions = {"paused the switch", "on priority 3"};
  EXPECT_TRUE(only_finding_is(judge_roce(on_bad_link("pause-storm")), answer));
}

TEST(RocePauses, AHostThatDrainsSlowlyIsToldFromASlowCable) {
  Answer answer = link_answer(FindingCode::slow, Direction::rx);
  answer.cause_class = CauseClass::hardware;
  EXPECT_TRUE(only_finding_is(judge_roce(on_bad_link("slow", R"("direction": "rx", "value": 0.8)")), answer));

  answer.cause_class = CauseClass::unknown;
  answer.mentions = {"The adapter itself paused the switch"};
  EXPECT_TRUE(only_finding_is(judge_roce(on_bad_link("slow-drain", R"("value": 0.8)")), answer));
}

TEST(RocePauses, DiscardsAreToldFromDamage) {
  const Answer lossy = link_answer(FindingCode::lossy, Direction::rx);
  EXPECT_TRUE(only_finding_is(judge_roce(on_bad_link("no-headroom", R"("value": 1e-5)")),
                              config_answer(lossy, Severity::fault, {"No cable", "for lack of buffers"})));

  const RunResult both =
      judge_roce(on_bad_link("bit-errors", R"("value": 1e-5)") + "," + on_bad_link("no-headroom", R"("value": 1e-5)"));
  EXPECT_THAT(both.findings,
              testing::Contains(testing::AllOf(testing::Field(&Finding::cause_class, CauseClass::hardware),
                                               testing::Field(&Finding::links, Names{bad_link}))));
}

TEST(RoceIncast, EachLinkReceivesTwiceFromItsLeafAndNoOtherFigureMoves) {
  const JudgedRun run = simulate_run(roce_rail(""), incast_night);

  EXPECT_TRUE(is_healthy(run.result));
  EXPECT_EQ(run.record.special_flows.size(), 15 * 4 * 2);
  for (const SpecialFlow& flow : run.record.special_flows) {
    const FlowPlan& plan = flow.sample.plan;
    EXPECT_EQ(plan.sender.link / 5, plan.receiver.link / 5);
    EXPECT_NEAR(flow.sample.measured.throughput->rate.value, 386.0 / 4, 2);
  }
  for (const FlowSample& flow : run.record.flows) {
    EXPECT_EQ(flow.plan.kind, FlowKind::write);
  }
  for (const LinkResult& link : run.result.links) {
    EXPECT_NEAR(link.incast_rx->value, link.rx->value, 4);
    EXPECT_GT(link.incast_fairness, 0.97);
    EXPECT_EQ(link.retries_per_s, 0);
  }
}

TEST(RoceIncast, PortsThatShareAPcieUplinkTakeTurnsAsWholeIncasts) {
  const JudgedRun run = simulate_run(
      R"({"nodes": 4, "rails": 2, "gpus": false, "network": "roce", "shared_pcie_uplink": true})", incast_night);

  EXPECT_TRUE(is_healthy(run.result));
  std::set<std::uint32_t> rounds;
  for (const SpecialFlow& flow : run.record.special_flows) {
    rounds.insert(flow.sample.round);
  }
  EXPECT_EQ(rounds.size(), 4 * 2 * 2);
  EXPECT_EQ(run.record.special_flows.size(), rounds.size() * 3);
}

TEST(RoceIncast, ALeafWithoutPfcShowsOnlyUnderIncast) {
  const std::string scenario =
      roce_rail(R"({"kind": "switch-no-pfc", "switch": "leaf0-1"})", R"("adaptive_routing": true, )");

  EXPECT_TRUE(is_healthy(judge_scenario(scenario)));
  EXPECT_TRUE(only_finding_is(judge_scenario(scenario, incast_night),
                              config_answer(wide_answer(FindingCode::lossy, Scope::network_switch, "leaf0-1"),
                                            Severity::suspect, {"under incast", "No cable"})));
}

TEST(RoceIncast, OneSwitchPortWithoutPfcNamesNoHost) {
  EXPECT_TRUE(only_finding_is(
      judge_scenario(roce_rail(R"({"kind": "switch-no-pfc", "link": "n7:mlx5_0:1"})"), incast_night),
      config_answer(wide_answer(FindingCode::lossy, Scope::path), Severity::suspect, {"port of n7:mlx5_0:1,"})));
}

TEST(RoceIncast, GoodputCollapsesWithNeitherPfcNorEcn) {
  const std::string neither = R"({"kind": "no-pfc", "all": true}, {"kind": "switch-no-ecn", "switch": "leaf0-2"})";
  RunResult result = judge_scenario(roce_rail(neither, R"("adaptive_routing": true, )"), incast_night);

  EXPECT_TRUE(
      only_finding_is(result, config_answer(wide_answer(FindingCode::congested, Scope::network_switch, "leaf0-2"),
                                            Severity::suspect, {"much less than one alone"})));
}

TEST(RoceIncast, ASenderThatIgnoresEcnStarvesTheOthers) {
  RunResult result =
      judge_scenario(roce_rail(R"({"kind": "no-ecn", "host": "n7"})", R"("adaptive_routing": true, )"), incast_night);

  EXPECT_THAT(take_drift_note(result), testing::StartsWith("n7: ECN"));
  EXPECT_EQ(result.verdict, Verdict::suspect);
  EXPECT_THAT(result.findings.front().summary, testing::HasSubstr("starves")) << describe_findings(result);
  EXPECT_THAT(result.findings.front().links, testing::IsEmpty());
  EXPECT_LT(link_named(result, "n6:mlx5_0:1").incast_fairness, 0.25);
}

TEST(RoceIncast, SwitchesThatDoNotMarkAreANote) {
  const std::string scenario = roce_rail(R"({"kind": "switch-no-ecn", "all": true})", R"("adaptive_routing": true, )");
  EXPECT_TRUE(only_finding_is(judge_scenario(scenario, incast_night),
                              config_answer({.code = FindingCode::congested}, Severity::note, {"only pause frames"})));
}

TEST(RoceIncast, ABadCableStaysTheOnlyFinding) {
  const auto judge = [](const std::string& harm) {
    return judge_scenario(roce_rail(R"({"link": "n7:mlx5_0:1", "direction": "tx", )" + harm + "}"), incast_night);
  };
  const Names link{"n7:mlx5_0:1"};
  EXPECT_TRUE(only_finding_is(judge(R"("kind": "loss", "value": 1e-4)"), {.code = FindingCode::lossy, .links = link}));
  EXPECT_TRUE(only_finding_is(judge(R"("kind": "slow", "value": 0.1)"), {.code = FindingCode::slow, .links = link}));
}

}  // namespace
}  // namespace fabric_probe
