#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/diagnose.hpp"
#include "record/journal.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

/// Three leaves of two nodes under three spines, unless `fields` say otherwise.
std::string routed_fabric(const std::string& faults, const std::string& fields = "", int uplinks = 3) {
  return fmt::format(R"({{"nodes": 6, "rails": 1, "nodes_per_leaf": 2, "uplinks_per_leaf": {}, "network": "roce", )"
                     R"("gpus": false, {}"faults": [{}]}})",
                     uplinks, fields, faults);
}

std::string on_uplink(const std::string& harm, const std::string& direction, const std::string& id = "leaf0-1/2") {
  return fmt::format(R"({{"uplink": "{}", "direction": "{}", "kind": {}}})", id, direction, harm);
}

const std::string uplink_loss = R"("loss", "value": 0.001)";

std::size_t cables_with(const RunResult& result, LinkStatus status) {
  return std::ranges::count(result.switch_links, status, &SwitchLinkResult::status);
}

Answer cable_answer(FindingCode code, std::optional<std::string> id) {
  Answer answer = wide_answer(code, Scope::switch_link, std::move(id));
  answer.direction = Direction::tx;
  return answer;
}

TEST(TracedCables, AllAreOkInAHealthyRunWithOrWithoutAMap) {
  for (const std::string fields : {"", R"("fabric_map": false, )"}) {
    const RunResult result = judge_scenario(routed_fabric("", fields));
    EXPECT_TRUE(is_healthy(result));
    EXPECT_EQ(cables_with(result, LinkStatus::ok), 9U) << fields;
    EXPECT_EQ(result.coverage->switch_links_tested, 9U);
    EXPECT_EQ(result.coverage->switch_links_known, 9U);
  }
}

TEST(TracedCables, ABadOneIsNamedWithItsSendingEndFirst) {
  const std::vector<std::pair<std::string, FindingCode>> harms{{uplink_loss, FindingCode::lossy},
                                                               {R"("slow", "value": 0.4)", FindingCode::slow},
                                                               {R"("blackhole")", FindingCode::unreachable}};
  for (const auto& [harm, code] : harms) {
    for (const std::string direction : {"tx", "rx"}) {
      SCOPED_TRACE(harm + direction);
      const RunResult result = judge_scenario(routed_fabric(on_uplink(harm, direction)));
      ASSERT_TRUE(only_finding_is(result, cable_answer(code, "leaf0-1/2")));
      const Finding& finding = result.findings.front();
      EXPECT_EQ(finding.ends.at(direction == "tx" ? 0 : 1).place.switch_name, "leaf0-1");
      EXPECT_EQ(finding.ends.at(direction == "tx" ? 1 : 0).place.switch_name, "spine2");
      EXPECT_THAT(finding.next_step, testing::HasSubstr("Disable the switch port"));
      EXPECT_EQ(cables_with(result, code == FindingCode::unreachable ? LinkStatus::down : LinkStatus::degraded), 1U);
    }
  }
}

/// From the lab, whose routers return acknowledgements by the cable that the data took. Leaf 1's third uplink was dead
/// towards its spine.
TEST(TracedCables, DuplicateRequestsShowWhichDirectionIsDead) {
  RunRecord record = read_journal(source_path("tests/cases/runs/lab-dead-uplink.jsonl"));
  Answer answer = cable_answer(FindingCode::unreachable, "leaf1:uplink2--spine2:leaf1u2");
  const RunResult result = diagnose(record);
  ASSERT_TRUE(only_finding_is(result, answer));
  EXPECT_EQ(result.findings.front().ends.front().place.switch_name, "leaf1");
  for (FlowSample& flow : record.flows) {
    flow.receiver_counters = CounterSet{};
  }
  answer.direction = Direction::both;
  EXPECT_TRUE(only_finding_is(diagnose(record), answer));
}

TEST(TracedCables, WithoutAMapItsEndsAreTheAddressesThatTheMapHas) {
  const std::string fault = on_uplink(uplink_loss, "rx");
  const RunResult mapped = judge_scenario(routed_fabric(fault));
  const RunResult unmapped = judge_scenario(routed_fabric(fault, R"("fabric_map": false, )"));
  ASSERT_TRUE(only_finding_is(unmapped, cable_answer(FindingCode::lossy, std::nullopt)));
  for (const std::size_t end : {0, 1}) {
    EXPECT_EQ(unmapped.findings.front().ends.at(end).address, mapped.findings.front().ends.at(end).address);
  }
}

TEST(TracedCables, BothDirectionsAreOneFindingAndTwoCablesAreTwo) {
  Answer both = cable_answer(FindingCode::lossy, "leaf0-1/2");
  both.direction = Direction::both;
  EXPECT_TRUE(only_finding_is(judge_scenario(routed_fabric(on_uplink(uplink_loss, "both"))), both));
  const RunResult result =
      judge_scenario(routed_fabric(on_uplink(uplink_loss, "tx") + ", " + on_uplink(uplink_loss, "tx", "leaf0-0/0")));
  EXPECT_EQ(cables_with(result, LinkStatus::degraded), 2U) << describe_findings(result);
}

TEST(TracedCables, ASpineIsOneFindingAndNoCable) {
  const RunResult result =
      judge_scenario(routed_fabric(R"({"kind": "loss", "spine": "spine1", "value": 0.001})", "", 6));
  EXPECT_TRUE(only_finding_is(result, wide_answer(FindingCode::lossy, Scope::network_switch, "spine1")));
}

TEST(TracedCables, AnotherRailTellsApartTheTwoCablesOfARailWithTwoLeaves) {
  const std::string scenario =
      R"({"nodes": 8, "rails": 2, "nodes_per_leaf": 4, "network": "roce", "gpus": false, "faults": [)" +
      on_uplink(uplink_loss, "tx") + "]}";
  EXPECT_TRUE(only_finding_is(judge_scenario(scenario), cable_answer(FindingCode::lossy, "leaf0-1/2")));
}

TEST(TracedCables, ThreeTiersOfSlowSwitchesAreHealthy) {
  EXPECT_TRUE(is_healthy(judge_scenario(R"({"nodes": 32, "rails": 2, "nodes_per_leaf": 8, "leaves_per_pod": 2, )"
                                        R"("network": "roce", "switch_latency_us": 1.8})")));
}

TEST(TracedCables, AHostsOwnLinkIsStillNamed) {
  const RunResult result =
      judge_scenario(routed_fabric(R"({"kind": "loss", "link": "n3:mlx5_0:1", "direction": "tx", "value": 0.001})"));
  EXPECT_TRUE(
      only_finding_is(result, {.code = FindingCode::lossy, .scope = Scope::link, .links = Names{"n3:mlx5_0:1"}}));
}

TEST(TracedCables, TracesThatMisleadNeverGiveAWrongCableOrAHost) {
  for (const std::string fields :
       {R"("silent_routers": "all", )", R"("silent_routers": "spines", )", R"("hash_queue_pair": true, )",
        R"("adaptive_routing": true, )", R"("spraying": true, )", R"("answer_from_exit": true, )",
        R"("unnumbered": true, "cables_per_spine": 2, )", R"("answer_from_exit": true, "cables_per_spine": 2, )"}) {
    for (const std::string& harm : {uplink_loss, std::string(R"("blackhole")")}) {
      SCOPED_TRACE(fields + harm);
      const RunResult result = judge_scenario(routed_fabric(on_uplink(harm, "rx"), fields, 4));
      EXPECT_NE(result.verdict, Verdict::healthy);
      for (const Finding& finding : result.findings) {
        EXPECT_THAT(finding.hosts, testing::IsEmpty()) << finding.summary;
        EXPECT_TRUE(finding.scope != Scope::switch_link || finding.part == "leaf0-1/2") << finding.summary;
      }
    }
  }
}

TEST(TracedCables, AcknowledgementsLostOnASprayedUplinkBlameNoGpu) {
  const RunResult result = judge_scenario(
      R"({"nodes": 32, "rails": 8, "nodes_per_leaf": 8, "leaves_per_rail": 4, "uplinks_per_leaf": 8, "network": "roce",
          "fabric_map": false, "scattered": true, "spraying": true, "seed": 463020052, "hardware_seed": 463020052,
          "link_gbps": 200, "noise": 0.00592, "gpu_spread": 0.03,
          "faults": [{"kind": "loss", "value": 0.0203, "uplink": "leaf1-2/5", "direction": "tx"}]})");
  ASSERT_FALSE(is_healthy(result));
  for (const Finding& finding : result.findings) {
    EXPECT_THAT(finding.hosts, testing::IsEmpty()) << finding.summary;
  }
}

TEST(TracedCables, PortNamesTellParallelCablesOfUnnumberedRoutersApart) {
  const RunResult result = judge_scenario(routed_fabric(
      on_uplink(uplink_loss, "tx"), R"("unnumbered": true, "port_names": true, "cables_per_spine": 2, )", 4));
  EXPECT_TRUE(only_finding_is(result, cable_answer(FindingCode::lossy, "leaf0-1/2")));
}

TEST(TracedCables, TheCheckOfOneIsIncompleteWhileItIsDisabled) {
  const RunHeader check{.settings = {.only_links = {"leaf0-1/2"}}};
  const RunResult repaired = judge_scenario(routed_fabric(""), check);
  EXPECT_TRUE(is_healthy(repaired));
  const auto id_of = [](const SwitchLinkResult& cable) { return cable.link.id; };
  EXPECT_EQ(std::ranges::find(repaired.switch_links, "leaf0-1/2", id_of)->status, LinkStatus::ok);
  EXPECT_EQ(judge_scenario(routed_fabric(R"({"kind": "down", "uplink": "leaf0-1/2"})"), check).verdict,
            Verdict::incomplete);
  EXPECT_EQ(judge_scenario(routed_fabric(on_uplink(uplink_loss, "rx")), check).verdict, Verdict::fault);
}

TEST(TracedCables, UplinksThatAreAllNarrowerThanAPortAreNoFault) {
  RunRecord record = simulate_run(routed_fabric("")).record;
  for (FlowSample& flow : record.flows) {
    if (flow.plan.one_route) {
      flow.measured.throughput->rate = flow.measured.throughput->rate * 0.5;
    }
  }
  const RunResult result = diagnose(record);
  EXPECT_TRUE(is_healthy(result));
  EXPECT_EQ(cables_with(result, LinkStatus::ok), 9U);
}

}  // namespace
}  // namespace fabric_probe
