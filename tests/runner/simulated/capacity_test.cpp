#include <fmt/format.h>
#include <gmock/gmock.h>

#include "diagnosis/capacity/expected_capacity.hpp"
#include "diagnosis/diagnose.hpp"
#include "probes/sim/simulation.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe {
namespace {

RunHeader expecting_oversubscription(double ratio) {
  RunHeader header;
  header.thresholds.expected_oversubscription = ratio;
  return header;
}

/// One rail with leaves of 16 hosts. The first `down` uplinks of its second leaf are down.
std::string leaves_of_sixteen(int nodes, const std::string& more, int down = 0) {
  std::string faults;
  for (int uplink = 0; uplink < down; ++uplink) {
    faults += fmt::format(R"({}{{"kind": "down", "uplink": "leaf0-1/{}"}})", uplink > 0 ? "," : "", uplink);
  }
  return fmt::format(R"({{"nodes": {}, "rails": 1, "gpus": false, {} "faults": [{}]}})", nodes, more, faults);
}

const std::string spread_evenly = R"("adaptive_routing": true,)";

TEST(UplinkCapacity, OneUplinkLeftIsSuspectWithTheFlagAndANoteWithout) {
  JudgedRun run = simulate_run(read_scenario_text(source_path("tests/cases/scenarios/one-uplink-left.json")),
                               expecting_oversubscription(1));
  ASSERT_EQ(run.result.findings.size(), 1U) << describe_findings(run.result);
  EXPECT_EQ(run.result.verdict, Verdict::suspect);
  EXPECT_THAT(run.result.findings[0].summary, testing::HasSubstr("each leaf together carry 1/32 of what --expect"));
  EXPECT_THAT(run.result.findings[0].hosts, testing::IsEmpty());

  run.record.header.thresholds.expected_oversubscription.reset();
  const RunResult unflagged = diagnose(run.record);
  ASSERT_EQ(unflagged.findings.size(), 1U);
  EXPECT_EQ(unflagged.verdict, Verdict::healthy);
  EXPECT_THAT(unflagged.findings[0].summary, testing::HasSubstr("1/32 of what the hosts can send"));

  run.record.header.thresholds.expected_oversubscription = 32;
  EXPECT_EQ(diagnose(run.record).verdict, Verdict::healthy);
}

TEST(UplinkCapacity, OneNarrowLeafIsNamedByEachYardstickAndItsPartnersAreNot) {
  for (const auto& [routing, down] : {std::pair{spread_evenly, 8}, std::pair{std::string(), 14}}) {
    JudgedRun run = simulate_run(leaves_of_sixteen(96, routing, down));
    const auto expect_named = [&](const std::string& yardstick) {
      const RunResult result = diagnose(run.record);
      ASSERT_EQ(result.findings.size(), 1U) << describe_findings(result);
      EXPECT_EQ(result.findings[0].part, "leaf0-1");
      EXPECT_EQ(result.findings[0].severity, Severity::suspect);
      EXPECT_THAT(result.findings[0].summary, testing::HasSubstr(yardstick));
    };
    expect_named("the map's 16 uplinks");
    run.record.switch_links.clear();
    expect_named("like leaves");
    run.record.header.baseline = header_with_baseline(leaves_of_sixteen(96, routing)).baseline;
    expect_named("the baseline");
  }
}

TEST(UplinkCapacity, TwoLeavesThatOnlyMeetEachOtherAreBothCandidates) {
  const RunResult result = simulate_run(leaves_of_sixteen(32, spread_evenly, 8)).result;
  ASSERT_EQ(result.findings.size(), 1U) << describe_findings(result);
  EXPECT_THAT(result.findings[0].candidates, testing::UnorderedElementsAre("leaf0-0", "leaf0-1"));
  EXPECT_FALSE(result.findings[0].part);
}

TEST(UplinkCapacity, HealthyFabricsMeetTheirOwnRatio) {
  for (const auto& [fields, ratio] : std::initializer_list<std::pair<std::string, double>>{
           {R"("destination_routing": true, "scattered": true, "leaves_per_rail": 5,)", 1},
           {R"("uplinks_per_leaf": 4,)", 4},
           {R"("adaptive_routing": true, "uplinks_per_leaf": 8,)", 2},
           {R"("adaptive_routing": true, "leaves_per_pod": 2, "uplinks_per_spine": 1,)", 1}}) {
    const RunResult result = simulate_run(leaves_of_sixteen(56, fields), expecting_oversubscription(ratio)).result;
    EXPECT_EQ(result.verdict, Verdict::healthy) << fields << describe_findings(result);
  }
}

TEST(UplinkCapacity, ASmallerJobThanTheBaselinesIsNoFinding) {
  RunHeader header = header_with_baseline(leaves_of_sixteen(32, R"("uplinks_per_leaf": 1,)"));
  header.baseline->loaded_share = 1;  // as on a cluster whose far rounds were few among many
  EXPECT_EQ(simulate_run(leaves_of_sixteen(32, R"("uplinks_per_leaf": 1,)"), header).result.verdict, Verdict::suspect);
  const RunResult result = simulate_run(leaves_of_sixteen(24, R"("uplinks_per_leaf": 1,)"), header).result;
  EXPECT_EQ(result.verdict, Verdict::healthy) << describe_findings(result);
}

TEST(UplinkCapacity, TheFlagSaysWhenItCouldNotBeChecked) {
  for (const auto& [nodes, fields] : {std::pair{32, R"("fabric_map": false,)"}, std::pair{18, ""}}) {
    EXPECT_THAT(simulate_run(leaves_of_sixteen(nodes, fields), expecting_oversubscription(1)).result.not_covered,
                testing::Contains(testing::Field(&Gap::what, "the capacity of the uplinks")));
  }
}

TEST(UplinkCapacity, TheUnluckiestHashingFollowsTheOccupancyDistribution) {
  EXPECT_EQ(fewest_cables_in_use(10, 2), 1U) << "all ten on one cable: 1 in 512";
  EXPECT_EQ(fewest_cables_in_use(11, 2), 2U) << "1 in 1,024";
  EXPECT_EQ(fewest_cables_in_use(16, 1), 1U);
}

}  // namespace
}  // namespace fabric_probe
