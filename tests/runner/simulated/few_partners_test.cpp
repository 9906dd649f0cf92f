// Where few links can vouch for each other: small jobs, mixed speeds, --link, and faults that hold most of a rail.

#include <fmt/format.h>

#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

std::string two_nodes_with(std::string_view fault) {
  return fmt::format(R"({{"nodes": 2, "rails": 2, "faults": [{}]}})", fault);
}

RunHeader asking_for_bad_link() {
  return {.settings = {.only_links = {bad_link}}};
}

TEST(SimulatedPair, ASlowGpuIsNamedByItsPartnersHostMemory) {
  EXPECT_TRUE(
      only_finding_is(judge_scenario(two_nodes_with(R"({"kind": "gpu-path", "link": "n0:mlx5_0:1", "value": 0.1})")),
                      {.scope = Scope::gpu_path, .links = Names{"n0:mlx5_0:1"}}));
}

TEST(SimulatedPair, HighLatencyNamesBothEnds) {
  EXPECT_TRUE(only_finding_is(
      judge_scenario(two_nodes_with(R"({"kind": "latency", "link": "n0:mlx5_0:1", "value": 100})")),
      {.code = FindingCode::high_latency, .scope = Scope::path, .links = Names{"n0:mlx5_0:1", "n1:mlx5_0:1"}}));
}

TEST(SimulatedPair, HighLatencyWithNoTimeForARetestIsNotOk) {
  const RunResult result = judge_scenario(two_nodes_with(R"({"kind": "latency", "link": "n0:mlx5_0:1", "value": 100})"),
                                          {.settings = {.deadline = Seconds(5)}});
  EXPECT_EQ(result.verdict, Verdict::suspect);
  EXPECT_EQ(link_named(result, "n0:mlx5_0:1").status, LinkStatus::suspect);
  EXPECT_EQ(link_named(result, "n0:mlx5_1:1").status, LinkStatus::ok);
}

TEST(SimulatedPair, AFaultInHalfOfAllFlowsIsNotTakenForNoise) {
  for (const char* place : {R"("link": "n1:mlx5_0:1")", R"("host": "n1")"}) {
    const std::string fault = fmt::format(R"({{"kind": "slow", {}, "direction": "tx", "value": 0.5}})", place);
    const RunResult result =
        judge_scenario(fmt::format(R"({{"nodes": 2, "rails": {}, "faults": [{}]}})", place[1] == 'l' ? 1 : 8, fault));
    EXPECT_EQ(result.verdict, Verdict::fault) << describe_findings(result);
  }
}

TEST(SimulatedPair, EvenOneErrorAboveTheLossThresholdIsRetested) {
  int lossy_runs = 0;
  for (int seed = 1; seed <= 40; ++seed) {
    // A flow at this rate loses about one packet, which is several times `loss-per-packet`.
    const std::string scenario = fmt::format(R"({{"nodes": 2, "rails": 1, "link_gbps": 10, "gpus": false, "seed": {},
        "faults": [{{"kind": "loss", "link": "n1:mlx5_0:1", "direction": "tx", "value": 7e-6}}]}})",
                                             seed);
    const JudgedRun run = simulate_run(scenario);
    if (link_named(run.result, "n1:mlx5_0:1").retries_per_s > 0) {
      ++lossy_runs;
      const auto is_retest = [](const FlowSample& flow) { return flow.plan.purpose == FlowPurpose::retest; };
      EXPECT_THAT(run.record.flows, testing::Contains(testing::Truly(is_retest))) << scenario;
    }
  }
  EXPECT_GE(lossy_runs, 10);
}

TEST(SimulatedPair, NoiseAloneIsRetestedAndPasses) {
  for (int seed = 1; seed <= 150; ++seed) {
    const std::string scenario = fmt::format(R"({{"nodes": 2, "rails": 8, "noise": 0.008, "seed": {}}})", seed);
    ASSERT_TRUE(is_healthy(judge_scenario(scenario))) << scenario;
  }
}

TEST(SimulatedMix, SlowerPartnersCannotTellTwoFastLinksApart) {
  const RunResult result = judge_scenario(R"({"nodes": 4, "rails": 2, "faults": [
      {"kind": "adapter", "host": "n0", "value": 200}, {"kind": "adapter", "host": "n1", "value": 200},
      {"kind": "slow", "link": "n2:mlx5_0:1", "direction": "tx", "value": 0.7}]})");
  EXPECT_TRUE(only_finding_is(result, {.scope = Scope::path, .links = Names{"n2:mlx5_0:1", "n3:mlx5_0:1"}}));
}

TEST(SimulatedMix, ALoneFastNodeIsSaidNotToBeFullyTested) {
  const RunResult result = judge_scenario(R"({"nodes": 3, "rails": 1, "faults": [
      {"kind": "adapter", "host": "n0", "value": 200}, {"kind": "adapter", "host": "n1", "value": 200}]})");
  EXPECT_TRUE(is_healthy(result));
  EXPECT_THAT(result.not_covered, testing::Contains(testing::Field(&Gap::what, "the full rate of n2:mlx5_0:1")));
}

TEST(SimulatedOneLink, FindsWhatAFullRunFinds) {
  for (const char* share : {"0.95", "0.9", "0.5"}) {
    const std::string value = fmt::format(R"("value": {})", share);
    EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("gpu-path", value)), asking_for_bad_link()),
                                {.scope = Scope::gpu_path, .links = Names{bad_link}}))
        << share;
    const std::string leaf = fmt::format(R"({{"kind": "switch", "switch": "leaf2-1", {}}})", value);
    EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(leaf), asking_for_bad_link()),
                                wide_answer(FindingCode::slow, Scope::network_switch, "leaf2-1")))
        << share;
  }
}

TEST(SimulatedSwitch, ALeafThatHoldsMostLinksIsShownByTheRest) {
  EXPECT_TRUE(only_finding_is(
      judge_scenario(R"({"nodes": 19, "rails": 1, "faults": [{"kind": "switch", "switch": "leaf0-0", "value": 0.9}]})"),
      wide_answer(FindingCode::slow, Scope::network_switch, "leaf0-0")));
}

TEST(SimulatedSwitch, SlowPathsBetweenUnmappedLeavesAreOneFinding) {
  EXPECT_TRUE(only_finding_is(judge_scenario(R"({"fabric_map": false, "faults": [
                                  {"kind": "pair", "switch": "leaf0-0", "with": "leaf0-1", "value": 0.5}]})"),
                              wide_answer(FindingCode::slow, Scope::path, "rail 0")));
}

TEST(SimulatedPartition, NodesOnAWrongKeyAreNamedThoughTheyReachEachOther) {
  const RunResult result =
      judge_scenario(small_cluster(R"({"kind": "pkey", "host": "n1"}, {"kind": "pkey", "host": "n2"})"));
  std::vector<Names> hosts;
  for (const Finding& finding : result.findings) {
    hosts.insert(hosts.end(), is_congestion_note(finding) ? 0 : 1, finding.hosts);
  }
  EXPECT_THAT(hosts, testing::UnorderedElementsAre(Names{"n1"}, Names{"n2"})) << describe_findings(result);
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(R"({"kind": "pkey", "switch": "leaf1-1"})")),
                              wide_answer(FindingCode::pkey_mismatch, Scope::network_switch, "leaf1-1")));
}

}  // namespace
}  // namespace fabric_probe
