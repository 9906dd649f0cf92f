#include "diagnosis/diagnose.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

TEST(SimulatedLink, OnePortOf384RetriesAtFullRate) {
  const RunResult result =
      judge_scenario(R"({"faults": [{"kind": "loss", "link": "n5:mlx5_2:1", "direction": "tx", "value": 3e-5}]})");
  EXPECT_TRUE(only_finding_is(result, link_answer(FindingCode::lossy, Direction::tx)));
  EXPECT_EQ(link_named(result, bad_link).status, LinkStatus::degraded);
  EXPECT_GT(link_named(result, bad_link).tx.value().value, 380);
  EXPECT_GT(link_named(result, bad_link).retries_per_s.value(), 100);
  EXPECT_EQ(link_named(result, bad_link).switch_port, "leaf2-0:p11");
  EXPECT_EQ(links_with(result, LinkStatus::ok), 383U);
}

TEST(SimulatedLink, LossAndSlownessAreNamedInTheirDirection) {
  struct Case {
    const char* kind;
    const char* value;
    FindingCode code;
  };
  for (const Case& each : {Case{"loss", "1e-4", FindingCode::lossy}, Case{"loss", "0.02", FindingCode::lossy},
                           Case{"slow", "0.95", FindingCode::slow}, Case{"slow", "0.001", FindingCode::slow}}) {
    for (const Direction direction : {Direction::tx, Direction::rx, Direction::both}) {
      const std::string fault = on_bad_link(each.kind, std::string(R"("value": )") + each.value +
                                                           R"(, "direction": ")" + name_of(direction).data() + '"');
      const RunResult result = judge_scenario(small_cluster(fault));
      EXPECT_TRUE(only_finding_is(result, link_answer(each.code, direction))) << fault;
      EXPECT_EQ(link_named(result, bad_link).status, LinkStatus::degraded) << fault;
      EXPECT_EQ(links_with(result, LinkStatus::ok), 47U) << fault;
    }
  }
}

TEST(SimulatedLink, AFewPercentSlowWithCleanCountersPointsAtErrorRatesAsRoot) {
  Answer answer = link_answer(FindingCode::slow, Direction::tx);
  answer.mentions = {"root"};
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("slow", R"("direction": "tx", "value": 0.96)"))),
                              answer));
}

TEST(SimulatedLink, PartnersOfASlowLinkKeepTheirOwnFigures) {
  const RunResult result = judge_scenario(small_cluster(on_bad_link("slow", R"("direction": "rx", "value": 0.5)")));
  for (const LinkResult& link : result.links) {
    EXPECT_NEAR(link.tx.value().value, 391.5, 8) << link.id;
    EXPECT_NEAR(link.rx.value().value, link.id == bad_link ? 195.7 : 391.5, 8) << link.id;
  }
}

TEST(SimulatedLink, BothLossyAndSlowIsLossy) {
  const RunResult result =
      judge_scenario(small_cluster(on_bad_link("slow", R"("direction": "tx", "value": 0.7)") + "," +
                                   on_bad_link("loss", R"("direction": "tx", "value": 1e-4)")));
  EXPECT_TRUE(only_finding_is(result, link_answer(FindingCode::lossy, Direction::tx)));
}

TEST(SimulatedLink, DamagedPacketsAtItsOwnPortAreReceiveLoss) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("bit-errors", R"("value": 1e-4)"))),
                              link_answer(FindingCode::lossy, Direction::rx)));
}

TEST(SimulatedLink, TrainedBelowItsLike) {
  const RunResult result = judge_scenario(small_cluster(on_bad_link("rate", R"("value": 200)")));
  EXPECT_TRUE(only_finding_is(result, link_answer(FindingCode::low_rate)));
  EXPECT_EQ(link_named(result, bad_link).status, LinkStatus::degraded);
  EXPECT_EQ(links_with(result, LinkStatus::ok), 47U);
}

TEST(SimulatedLink, DownWhileUpOnLikeNodesNamesItsGpu) {
  const JudgedRun run = simulate_run(small_cluster(on_bad_link("down")));
  Answer answer = link_answer(FindingCode::down);
  answer.mentions = {to_text(run.record.nodes[5].gpus[2].pci)};
  EXPECT_TRUE(only_finding_is(run.result, answer));
  EXPECT_EQ(link_named(run.result, bad_link).status, LinkStatus::down);
  EXPECT_FALSE(link_named(run.result, bad_link).tx);
  EXPECT_EQ(links_with(run.result, LinkStatus::ok), 47U);
}

TEST(SimulatedLink, AnActivePortThatReachesNobodyIsDown) {
  for (const std::string direction : {"tx", "both"}) {
    const RunResult result =
        judge_scenario(small_cluster(on_bad_link("blackhole", R"("direction": ")" + direction + '"')));
    EXPECT_TRUE(only_finding_is(result, link_answer(FindingCode::unreachable)));
    EXPECT_EQ(link_named(result, bad_link).status, LinkStatus::down);
    EXPECT_EQ(links_with(result, LinkStatus::ok), 47U);
  }
}

TEST(SimulatedLink, HighLatencyAtFullRate) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("latency", R"("value": 10)"))),
                              link_answer(FindingCode::high_latency)));
}

TEST(SimulatedLink, OnASoftwareDeviceLatencyMustExceedWhatTheSchedulerAdds) {
  RunRecord record = simulate_run(small_cluster(on_bad_link("latency", R"("value": 5000)"))).record;
  for (NodeInventory& node : record.nodes) {
    for (PortInventory& port : node.ports) {
      port.software = true;
    }
  }
  EXPECT_TRUE(is_healthy(diagnose(record)));

  for (FlowSample& flow : record.flows) {
    if (flow.measured.latency) {
      flow.measured.latency->p50 *= 10;
    }
  }
  EXPECT_TRUE(only_finding_is(diagnose(record), link_answer(FindingCode::high_latency)));
}

TEST(SimulatedLink, CorruptsWhatItSends) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("corrupt", R"("direction": "tx")"))),
                              link_answer(FindingCode::corrupt_data, Direction::tx)));
}

TEST(SimulatedLink, NeighboursThatCorruptAreNotTakenForTheirSwitch) {
  const RunResult result =
      judge_scenario(small_cluster(R"({"kind": "corrupt", "link": "n0:mlx5_0:1", "direction": "tx"},
      {"kind": "corrupt", "link": "n1:mlx5_0:1", "direction": "tx"}, {"kind": "corrupt", "link": "n2:mlx5_0:1", "direction": "tx"})"));
  EXPECT_EQ(links_with(result, LinkStatus::degraded), 3U) << describe_findings(result);
}

TEST(SimulatedLink, AGrossFaultIsConfirmedHoweverManySigmasAreAskedFor) {
  const RunHeader header{.thresholds = {.confirm_sigmas = 100}};
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("loss", R"("value": 0.01)")), header),
                              link_answer(FindingCode::lossy)));
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("slow", R"("value": 0.5)")), header),
                              link_answer(FindingCode::slow)));
}

TEST(SimulatedLink, GoesDownAndUpDuringTheRunOrDidBetweenRuns) {
  Answer answer = link_answer(FindingCode::flapping);
  answer.severity.reset();
  for (const char* when : {R"("at": 0.3)", R"("at": 1.5, "value": 0.01)", R"("earlier": true)"}) {
    const RunResult result = judge_scenario(small_cluster(on_bad_link("flap", when)));
    EXPECT_TRUE(only_finding_is(result, answer)) << when;
    EXPECT_NE(result.verdict, Verdict::healthy) << when;
  }
}

TEST(SimulatedLink, SlowOnlyAtTimesBlamesNobodyElseAndIsUsuallySuspect) {
  int suspected = 0;
  for (int seed = 1; seed <= 30; ++seed) {
    const RunResult result = judge_scenario(
        small_cluster(on_bad_link("intermittent", R"("value": 0.5)"), R"("seed": )" + std::to_string(seed)));
    for (const LinkResult& link : result.links) {
      EXPECT_TRUE(link.id == bad_link || link.status < LinkStatus::suspect) << describe_findings(result);
    }
    suspected += link_named(result, bad_link).status == LinkStatus::suspect ? 1 : 0;
  }
  EXPECT_GT(suspected, 15);
}

TEST(SimulatedLink, IsFoundWithoutAMapCountersOrGpusAndOnRoce) {
  const std::string slow = on_bad_link("slow", R"("direction": "rx", "value": 0.9)");
  const Answer answer = link_answer(FindingCode::slow, Direction::rx);
  for (const char* fields : {R"("fabric_map": false)", R"("gpus": false)", R"("network": "roce")",
                             R"("isolated_rails": true)", R"("uplinks_per_leaf": 1)", R"("noise": 0)"}) {
    EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(slow, fields)), answer)) << fields;
  }
  EXPECT_TRUE(
      only_finding_is(judge_scenario(small_cluster(slow + R"(, {"kind": "no-counters", "all": true})")), answer));
}

TEST(SimulatedLink, IsFoundAmongThreeNodesAndAtOddCounts) {
  for (const int nodes : {3, 4, 5, 7, 19}) {
    const std::string last = "n" + std::to_string(nodes - 1);
    for (const auto& [fault, code] : {std::pair{R"("loss", "value": 1e-4)", FindingCode::lossy},
                                      std::pair{R"("slow", "value": 0.9)", FindingCode::slow}}) {
      const RunResult result =
          judge_scenario(R"({"rails": 2, "nodes": )" + std::to_string(nodes) + R"(, "faults": [{"link": ")" + last +
                         R"(:mlx5_1:1", "direction": "rx", "kind": )" + fault + "}]}");
      EXPECT_TRUE(only_finding_is(
          result, {.code = code, .scope = Scope::link, .links = Names{last + ":mlx5_1:1"}, .direction = Direction::rx}))
          << nodes;
      EXPECT_EQ(links_with(result, LinkStatus::ok), result.links.size() - 1) << nodes;
    }
  }
}

TEST(SimulatedLink, TheOnlyOneOnItsLeafCannotBeToldFromThatLeafsUplinks) {
  const std::string link = "n16:mlx5_1:1";
  for (const char* fault :
       {R"("link": "n16:mlx5_1:1", "direction": "rx")", R"("uplink": "leaf1-1/0", "direction": "rx")"}) {
    const RunResult result = judge_scenario(
        std::string(
            R"({"rails": 2, "nodes": 17, "adaptive_routing": true, "faults": [{"kind": "loss", "value": 1e-3, )") +
        fault + "}]}");
    ASSERT_TRUE(only_finding_is(
        result, {.code = FindingCode::lossy, .scope = Scope::path, .links = Names{link}, .hosts = Names{}}))
        << fault;
    EXPECT_THAT(result.findings[0].candidates, testing::IsSupersetOf(Names{link, "the uplinks of switch leaf1-1"}));
  }
}

TEST(SimulatedLink, BetweenTwoNodesEitherEndMayBeTheCause) {
  for (const auto& [fault, code] : {std::pair{R"("loss", "value": 1e-4)", FindingCode::lossy},
                                    std::pair{R"("slow", "value": 0.5)", FindingCode::slow}}) {
    const RunResult result = judge_scenario(
        std::string(R"({"nodes": 2, "faults": [{"link": "n1:mlx5_3:1", "direction": "tx", "kind": )") + fault + "}]}");
    EXPECT_TRUE(only_finding_is(
        result, {.code = code, .scope = Scope::path, .severity = {}, .links = Names{"n0:mlx5_3:1", "n1:mlx5_3:1"}}));
    EXPECT_NE(result.verdict, Verdict::healthy);
  }
}

}  // namespace
}  // namespace fabric_probe
