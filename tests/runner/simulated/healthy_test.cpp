#include <algorithm>

#include "diagnosis/diagnose.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

testing::AssertionResult every_link_is_ok(const RunResult& result) {
  if (result.links.empty() || links_with(result, LinkStatus::ok) != result.links.size()) {
    return testing::AssertionFailure() << links_with(result, LinkStatus::ok) << " of " << result.links.size()
                                       << " links are ok; " << describe_findings(result);
  }
  return is_healthy(result);
}

TEST(SimulatedHealthy, AtAnyNodeCountEveryLinkIsMeasuredBothWays) {
  for (const int nodes : {2, 3, 4, 5, 7, 9, 17}) {
    const RunResult result =
        judge_scenario(R"({"rails": 2, "nodes_per_leaf": 4, "nodes": )" + std::to_string(nodes) + "}");
    EXPECT_TRUE(every_link_is_ok(result)) << nodes;
    EXPECT_EQ(result.source, Source::simulated);
    for (const LinkResult& link : result.links) {
      EXPECT_TRUE(link.tx && link.rx && link.latency && link.gpus.at(0).tx && link.gpus.at(0).rx) << link.id;
    }
  }
}

TEST(SimulatedHealthy, AStallInTheOnlyRoundOfARunThatWasCutShortIsNoFinding) {
  for (const int rails : {2, 8}) {
    for (const double share_left : {0.93, 0.8, 0.4}) {
      RunRecord record = simulate_run(R"({"nodes": 4, "rails": )" + std::to_string(rails) + "}").record;
      std::erase_if(record.flows, [](const FlowSample& flow) { return flow.round > 0; });
      const LinkIndex stalled = record.flows.front().plan.sender.link;
      for (FlowSample& flow : record.flows) {
        if (record.links[flow.plan.sender.link].node == record.links[stalled].node) {
          flow.measured.throughput->rate.value *= share_left;
        }
      }
      const RunResult result = diagnose(record);
      EXPECT_THAT(result.findings, testing::Each(testing::Field(&Finding::severity, Severity::note)))
          << describe_findings(result);
      EXPECT_EQ(link_named(result, record.link_id(stalled)).status, LinkStatus::untested);
    }
  }
}

TEST(SimulatedHealthy, OnEveryKindOfCluster) {
  for (const char* fields : {R"("noise": 0)", R"("noise": 0.0003)", R"("noise": 0.008)", R"("network": "roce")",
                             R"("link_gbps": 25)", R"("link_gbps": 800)", R"("gpus": false)", R"("fabric_map": false)",
                             R"("root": true)", R"("storage_ports": 2)"}) {
    EXPECT_TRUE(every_link_is_ok(judge_scenario(small_cluster("", fields)))) << fields;
  }
}

TEST(SimulatedHealthy, OversubscribedUplinksBlameNobody) {
  for (const char* fields : {R"("uplinks_per_leaf": 1)", R"("uplinks_per_leaf": 1, "fabric_map": false)"}) {
    EXPECT_TRUE(is_healthy(judge_scenario(small_cluster("", fields)))) << fields;
  }
}

TEST(SimulatedHealthy, RailsDoNotReachEachOther) {
  for (const char* fields : {R"("isolated_rails": true)", R"("isolated_rails": true, "subnet_per_rail": false)"}) {
    EXPECT_TRUE(every_link_is_ok(judge_scenario(small_cluster("", fields)))) << fields;
  }
}

TEST(SimulatedHealthy, AGen5CardInAGen4SlotAndIdleGpus) {
  for (const std::string& oddity : {on_bad_link("old-slot"), std::string(R"({"kind": "old-slot", "all": true})"),
                                    std::string(R"({"kind": "gpu-idle", "all": true})")}) {
    EXPECT_TRUE(is_healthy(judge_scenario(small_cluster(oddity)))) << oddity;
  }
}

TEST(SimulatedHealthy, NoisyVirtualMachinesWithMadeUpPcieValues) {
  for (int seed = 1; seed <= 10; ++seed) {
    EXPECT_TRUE(
        is_healthy(judge_scenario(small_cluster("", R"("vm": true, "noise": 0.02, "seed": )" + std::to_string(seed)))))
        << seed;
  }
}

TEST(SimulatedHealthy, WithoutCounterFoldersRetriesAreUnknownAndNotZero) {
  const RunResult result = judge_scenario(small_cluster(R"({"kind": "no-counters", "all": true})"));
  EXPECT_TRUE(every_link_is_ok(result));
  EXPECT_FALSE(link_named(result, bad_link).retries_per_s);
  EXPECT_TRUE(std::ranges::any_of(
      result.not_covered, [](const Gap& gap) { return gap.why.find("no counter folders") != std::string::npos; }));
}

TEST(SimulatedHealthy, CountersThatAreUnreadableStuckOrResetMidRun) {
  for (const std::string& oddity :
       {on_bad_link("no-pma"), on_bad_link("counters-stuck"), on_bad_link("counters-reset", R"("at": 1)")}) {
    EXPECT_TRUE(every_link_is_ok(judge_scenario(small_cluster(oddity)))) << oddity;
  }
}

TEST(SimulatedHealthy, OneBadSampleThatDoesNotRepeat) {
  for (const char* oddity : {R"({"kind": "bad-sample", "link": "n5:mlx5_2:1", "value": 0.2})",
                             R"({"kind": "bad-sample", "host": "n5", "value": 0.8})"}) {
    EXPECT_TRUE(every_link_is_ok(judge_scenario(small_cluster(oddity)))) << oddity;
  }
}

TEST(SimulatedHealthy, OneNodeIsTestedByLoopbackAndItsCablesAreNot) {
  const RunResult result = judge_scenario(R"({"nodes": 1})");
  EXPECT_TRUE(is_healthy(result));
  EXPECT_EQ(links_with(result, LinkStatus::untested), 8U);
  EXPECT_TRUE(result.links.at(0).loopback);
  EXPECT_FALSE(result.links.at(0).tx);
  EXPECT_TRUE(only_finding_is(
      judge_scenario(R"({"nodes": 1, "faults": [{"kind": "gpu-path", "link": "n0:mlx5_3:1", "value": 0.5}]})"),
      {.code = FindingCode::slow, .scope = Scope::gpu_path, .links = Names{"n0:mlx5_3:1"}}));
}

TEST(SimulatedHealthy, NodesOf200GAnd400GAreEachJudgedAgainstTheirLike) {
  for (const int older_nodes : {1, 6, 11}) {
    std::string older;
    for (int node = 0; node < older_nodes; ++node) {
      older +=
          (node == 0 ? "" : ",") + (R"({"kind": "adapter", "value": 200, "host": "n)" + std::to_string(node) + "\"}");
    }
    EXPECT_TRUE(every_link_is_ok(judge_scenario(small_cluster(older)))) << older_nodes;
    if (older_nodes > 5) {
      EXPECT_TRUE(only_finding_is(
          judge_scenario(small_cluster(older + "," + on_bad_link("slow", R"("direction": "tx", "value": 0.9)"))),
          link_answer(FindingCode::slow, Direction::tx)))
          << older_nodes;
    }
  }
}

TEST(SimulatedHealthy, APortThatAnotherJobUsesIsLeftAlone) {
  const JudgedRun run = simulate_run(small_cluster(on_bad_link("busy")));
  EXPECT_EQ(run.result.verdict, Verdict::incomplete);
  EXPECT_EQ(link_named(run.result, bad_link).status, LinkStatus::untested);
  EXPECT_EQ(links_with(run.result, LinkStatus::ok), 47U);
  EXPECT_THAT(describe_findings(run.result), testing::HasSubstr("busy"));
  for (const FlowSample& flow : run.record.flows) {
    ASSERT_NE(run.record.link_id(flow.plan.sender.link), bad_link);
    ASSERT_NE(run.record.link_id(flow.plan.receiver.link), bad_link);
  }
}

TEST(SimulatedHealthy, TheSamePortIsUncabledOnEveryNode) {
  const RunResult result = judge_scenario(small_cluster(R"({"kind": "uncabled", "rail": 3})"));
  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::down, .severity = Severity::note}));
  EXPECT_EQ(links_with(result, LinkStatus::ok), 36U);
}

TEST(SimulatedHealthy, TwoAdaptersUnderOnePcieUplinkTakeTurns) {
  const RunResult result = judge_scenario(small_cluster("", R"("shared_pcie_uplink": true)"));
  EXPECT_TRUE(every_link_is_ok(result));
  for (const LinkResult& link : result.links) {
    EXPECT_GT(link.tx.value().value, 385) << link.id;
  }
}

}  // namespace
}  // namespace fabric_probe
