// The pairwise results of tests/cases/pairs, judged by the program as a user would run it.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/runner/program_fixture.hpp"

namespace fabric_probe {
namespace {

class HardPairs : public ProgramFixture {
 protected:
  static std::string case_file(const std::string& name) { return source_path("tests/cases/pairs") / name; }

  nlohmann::json judged(const std::string& name, const Words& more = {}) const {
    return nlohmann::json::parse(program(Words{"report", "--format", "json", "--pairs", case_file(name)} + more).out);
  }

  static void expect_no_endpoint_blamed(const nlohmann::json& result) {
    for (const auto& link : result.at("links")) {
      EXPECT_THAT(link.at("status").get<std::string>(), testing::AnyOf("ok", "affected")) << link.at("id");
    }
  }

  /// `flows` is how many of the file's rows cross between the groups.
  static void expect_one_finding_between_groups(const nlohmann::json& result, int flows) {
    ASSERT_EQ(result.at("findings").size(), 1U) << result.at("findings").dump(2);
    const auto& finding = result.at("findings").at(0);
    EXPECT_EQ(finding.at("code"), "slow");
    EXPECT_THAT(finding.at("scope").get<std::string>(), testing::AnyOf("path", "switch"));
    EXPECT_NE(finding.at("severity"), "note");
    EXPECT_TRUE(finding.at("links").empty() && finding.at("hosts").empty()) << finding.dump(2);
    EXPECT_THAT(finding.dump(), testing::ContainsRegex("[\" ]" + std::to_string(flows) + " "));
    expect_no_endpoint_blamed(result);
  }
};

TEST_F(HardPairs, TwoGroupsMeasuredOncePerPairAreOneFindingAndNoHost) {
  expect_one_finding_between_groups(judged("two-groups-once-per-pair.csv"), 24);
}

TEST_F(HardPairs, TwoGroupsMeasuredBothWaysAreOneFindingOverAllTheirFlows) {
  expect_one_finding_between_groups(judged("two-groups-both-ways.csv"), 48);
}

TEST_F(HardPairs, AMapNamesTheLeavesOfTheTwoGroups) {
  const auto result = judged("two-groups-both-ways.csv", {"--fabric-map", case_file("two-groups.topology.conf")});
  expect_one_finding_between_groups(result, 48);
  EXPECT_THAT(result.at("findings").dump(), testing::AllOf(testing::HasSubstr("leafA"), testing::HasSubstr("leafB")));
}

TEST_F(HardPairs, AFewFasterPairsDoNotMakeTheRestSlow) {
  const auto result = judged("near-pairs-faster-once-per-pair.csv");
  EXPECT_EQ(result.at("verdict"), "healthy") << result.at("findings").dump(2);
  expect_no_endpoint_blamed(result);
}

TEST_F(HardPairs, SlowPairsMeasuredOnceAreSuspectsAndEachIsNamed) {
  const auto result = judged("slow-pairs-once-per-pair.csv");
  EXPECT_EQ(result.at("verdict"), "suspect");
  Words statements;
  for (const auto& finding : result.at("findings")) {
    EXPECT_EQ(finding.at("scope"), "path") << finding.dump(2);
    statements.push_back(finding.at("summary"));
    statements.insert(statements.end(), finding.at("evidence").begin(), finding.at("evidence").end());
  }
  for (const char* pair : {"n01.*n04|n04.*n01", "n02.*n06|n06.*n02", "n04.*n06|n06.*n04", "n05.*n09|n09.*n05"}) {
    EXPECT_THAT(statements, testing::Contains(testing::ContainsRegex(pair)));
  }
}

}  // namespace
}  // namespace fabric_probe
