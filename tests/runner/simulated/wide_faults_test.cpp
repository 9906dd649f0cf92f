#include "diagnosis/diagnose.hpp"
#include "record/journal.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

TEST(SimulatedSwitch, ASlowLeafBlamesNoHost) {
  const RunResult result = judge_scenario(small_cluster(R"({"kind": "switch", "switch": "leaf2-1", "value": 0.9})"));
  EXPECT_TRUE(only_finding_is(result, wide_answer(FindingCode::slow, Scope::network_switch, "leaf2-1")));
  EXPECT_EQ(link_named(result, bad_link).status, LinkStatus::affected);
  EXPECT_EQ(links_with(result, LinkStatus::ok), 44U);
}

TEST(SimulatedSwitch, OneOfTwoSmallLeavesIsToldFromItsRail) {
  const RunResult result = judge_scenario(
      R"({"nodes": 6, "rails": 2, "nodes_per_leaf": 3, "faults": [{"kind": "switch", "switch": "leaf1-0", "value": 0.9}]})");
  EXPECT_TRUE(only_finding_is(result, wide_answer(FindingCode::slow, Scope::network_switch, "leaf1-0")));
}

TEST(SimulatedSwitch, WithoutAMapItIsOneUnnamedSwitch) {
  const RunResult result = judge_scenario(
      R"({"rails": 2, "fabric_map": false, "faults": [{"kind": "switch", "switch": "leaf1-1", "value": 0.7}]})");
  EXPECT_TRUE(only_finding_is(result, wide_answer(FindingCode::slow, Scope::network_switch)));
}

TEST(SimulatedSwitch, ALossyLeafIsOneFinding) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(R"({"kind": "loss", "switch": "leaf2-1", "value": 1e-4})")),
                              wide_answer(FindingCode::lossy, Scope::network_switch, "leaf2-1")));
}

TEST(SimulatedSwitch, ADeadLeafIsOneFinding) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(R"({"kind": "down", "switch": "leaf2-1"})")),
                              wide_answer(FindingCode::down, Scope::network_switch, "leaf2-1")));
}

TEST(SimulatedSwitch, FlapsAtTheSameMomentOnManyHostsAreOneFinding) {
  Answer answer = wide_answer(FindingCode::flapping, Scope::network_switch, "leaf2-1");
  answer.severity.reset();
  const RunResult result = judge_scenario(small_cluster(R"({"kind": "flap", "switch": "leaf2-1", "at": 1})"));
  EXPECT_TRUE(only_finding_is(result, answer));
  EXPECT_NE(result.verdict, Verdict::healthy);
}

TEST(SimulatedRail, OneSlowerThanTheOtherSeven) {
  const RunResult result =
      judge_scenario(R"({"nodes": 8, "nodes_per_leaf": 4, "faults": [{"kind": "rail", "rail": 6, "value": 0.95}]})");
  EXPECT_TRUE(only_finding_is(result, wide_answer(FindingCode::slow, Scope::rail, "rail 6")));
  EXPECT_EQ(links_with(result, LinkStatus::affected), 8U);
  EXPECT_EQ(links_with(result, LinkStatus::ok), 56U);
}

TEST(SimulatedRail, OneOfTwoIsSlow) {
  const RunResult result = judge_scenario(
      R"({"nodes": 6, "rails": 2, "nodes_per_leaf": 3, "faults": [{"kind": "rail", "rail": 0, "value": 0.95}]})");
  EXPECT_TRUE(only_finding_is(result, wide_answer(FindingCode::slow, Scope::rail, "rail 0")));
}

TEST(SimulatedRail, LossOnAllOfItIsOneFinding) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(R"({"kind": "loss", "rail": 1, "value": 1e-4})")),
                              wide_answer(FindingCode::lossy, Scope::rail, "rail 1")));
}

TEST(SimulatedFabric, EveryNodeReaches13GbpsOn200GLinks) {
  const RunResult result =
      judge_scenario(small_cluster(R"({"kind": "fabric", "value": 0.066})", R"("link_gbps": 200)"));
  EXPECT_TRUE(only_finding_is(result, wide_answer(FindingCode::slow, Scope::fabric)));
  EXPECT_EQ(links_with(result, LinkStatus::affected), 48U);
}

TEST(SimulatedFabric, EveryPortTrainedAtHalfOfWhatIsExpectedOrWasApproved) {
  const std::string fields = R"("link_gbps": 200)";
  for (const RunHeader& header :
       {RunHeader{.thresholds = {.expected_rate = Gbps{200}}}, header_with_baseline(small_cluster("", fields))}) {
    const RunResult result =
        judge_scenario(small_cluster(R"({"kind": "rate", "all": true, "value": 100})", fields), header);
    EXPECT_TRUE(only_finding_is(result, wide_answer(FindingCode::low_rate, Scope::fabric)) ||
                only_finding_is(result, wide_answer(FindingCode::slow, Scope::fabric)))
        << describe_findings(result);
  }
}

TEST(SimulatedFabric, UnevenHarmEverywhereIsNotTakenForAWideHealthySpread) {
  EXPECT_TRUE(only_finding_is(
      judge_scenario(R"({"nodes": 32, "rails": 4, "faults": [{"kind": "fabric", "value": 0.3, "uneven": 0.5}]})"),
      wide_answer(FindingCode::slow, Scope::fabric)));
}

TEST(SimulatedFabric, ASmallUniformDeficitShowsAgainstABaseline) {
  const RunHeader header = header_with_baseline(small_cluster("", R"("seed": 2)"));
  EXPECT_TRUE(is_healthy(judge_scenario(small_cluster(""), header)));
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(R"({"kind": "fabric", "value": 0.95})"), header),
                              wide_answer(FindingCode::slow, Scope::fabric)));
}

/// From the lab, with every link at 70% of its baseline. Both flows from n3 to n0 also stalled, in one round.
TEST(LabFabric, RetestsThatAreOnlyAsSlowAsTheFabricClearANodeThatStalled) {
  const RunRecord record = read_journal(source_path("tests/cases/runs/lab-stall-on-a-slow-fabric.jsonl"));
  const RunResult result = diagnose(record);
  EXPECT_TRUE(only_finding_is(result, wide_answer(FindingCode::slow, Scope::fabric)));
  EXPECT_EQ(links_with(result, LinkStatus::affected), 8U);
  for (const FlowPlan& retest : open_questions(record).retests) {
    EXPECT_NE(retest.flow_label, 0U) << "only the routes of the stalled flows are left to repeat";
  }
}

TEST(SimulatedFabric, ABaselineWithOtherProbeSettingsIsNotApplied) {
  RunHeader header = header_with_baseline(small_cluster(""));
  header.settings.queue_pairs = 8;
  EXPECT_TRUE(is_healthy(judge_scenario(small_cluster(R"({"kind": "fabric", "value": 0.95})"), header)));
}

TEST(SimulatedPath, TwoNodesAreSlowOnlyWithEachOther) {
  const RunResult result = judge_scenario(
      R"({"nodes": 4, "faults": [{"kind": "pair", "link": "n0:mlx5_1:1", "with": "n2:mlx5_1:1", "value": 0.5}]})");
  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::slow, .scope = Scope::path, .hosts = Names{}}));
  EXPECT_EQ(links_with(result, LinkStatus::degraded), 0U);
}

TEST(SimulatedPath, EveryFlowBetweenTwoLeavesIsSlow) {
  const RunResult result =
      judge_scenario(small_cluster(R"({"kind": "pair", "switch": "leaf2-0", "with": "leaf2-1", "value": 0.5})"));
  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::slow, .scope = Scope::path, .hosts = Names{}}) ||
              only_finding_is(result, wide_answer(FindingCode::slow, Scope::network_switch)))
      << describe_findings(result);
  EXPECT_EQ(links_with(result, LinkStatus::degraded), 0U);
}

TEST(SimulatedCongestion, PairsThatPassAloneAndCollapseTogetherAreANote) {
  for (const char* network : {R"("network": "infiniband")", R"("network": "roce")"}) {
    EXPECT_TRUE(
        only_finding_is(judge_scenario(small_cluster(R"({"kind": "congestion", "all": true, "value": 0.4})", network)),
                        {.code = FindingCode::congested,
                         .severity = Severity::note,
                         .hosts = Names{},
                         .cause_class = CauseClass::congestion}))
        << network;
  }
}

TEST(SimulatedCongestion, WorseThanTheBaselineIsMoreThanANote) {
  const RunResult result = judge_scenario(small_cluster(R"({"kind": "congestion", "all": true, "value": 0.4})"),
                                          header_with_baseline(small_cluster("")));
  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::congested, .severity = {}, .hosts = Names{}}));
  EXPECT_NE(result.verdict, Verdict::healthy);
}

}  // namespace
}  // namespace fabric_probe
