#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>

#include "diagnosis/diagnose.hpp"
#include "record/journal.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe {
namespace {

constexpr std::string_view static_routing = R"("destination_routing": true)";
constexpr std::string_view adaptive_routing = R"("adaptive_routing": true)";
constexpr std::string_view lossy_uplink =
    R"({"kind": "loss", "uplink": "leaf0-1/2", "direction": "tx", "value": 1e-4})";

JudgedRun run_with_counters(std::string_view fields, std::string_view faults = "") {
  return simulate_run(
      fmt::format(R"({{"nodes": 24, "rails": 2, "nodes_per_leaf": 8, "gpus": false, {}, "faults": [{}]}})", fields,
                  faults),
      {.settings = {.switch_counters = true}});
}

std::vector<Finding> problems_in(const RunResult& result) {
  std::vector<Finding> problems = result.findings;
  std::erase_if(problems, [](const Finding& finding) { return finding.severity == Severity::note; });
  return problems;
}

TEST(SwitchCounters, OldCountsAreHistoryAndEveryCableIsOk) {
  const JudgedRun run = run_with_counters(adaptive_routing);
  EXPECT_EQ(run.result.verdict, Verdict::healthy) << describe_findings(run.result);
  EXPECT_EQ(std::ranges::count(run.result.switch_links, LinkStatus::ok, &SwitchLinkResult::status), 48);
  EXPECT_EQ(run.result.coverage->switch_links_tested, 48U);
}

TEST(SwitchCounters, OneLossyUplinkIsOneFindingUnderAnyRouting) {
  for (const std::string_view routing : {static_routing, adaptive_routing, std::string_view(R"("seed": 2)")}) {
    const JudgedRun run = run_with_counters(routing, lossy_uplink);
    const std::vector<Finding> problems = problems_in(run.result);
    ASSERT_EQ(problems.size(), 1U) << routing << describe_findings(run.result);
    EXPECT_EQ(problems[0].code, FindingCode::lossy);
    EXPECT_EQ(problems[0].part, "leaf0-1/2");
    EXPECT_EQ(problems[0].direction, Direction::tx);
    EXPECT_EQ(problems[0].ends.at(0).place.switch_name, "leaf0-1");
    EXPECT_TRUE(problems[0].hosts.empty());
  }
}

TEST(SwitchCounters, TheSwitchesNameTheCableWithoutAMapAndTheJournalKeepsIt) {
  const JudgedRun run = run_with_counters(R"("fabric_map": false, "adaptive_routing": true)", lossy_uplink);
  const ScratchFolder scratch;
  JournalWriter(scratch.path() / "record.jsonl").catch_up(run.record);
  const RunResult again = diagnose(read_journal(scratch.path() / "record.jsonl"));
  ASSERT_EQ(problems_in(again).size(), 1U) << describe_findings(again);
  EXPECT_EQ(problems_in(again)[0].ends.at(0).place.switch_name, "leaf0-1");
  EXPECT_EQ(again.links.at(0).switch_port, "leaf0-0:p6");
  EXPECT_EQ(describe_findings(again), describe_findings(run.result));
}

TEST(SwitchCounters, ACableThatOnlyTheSwitchesNameCanBeCheckedAfterRepair) {
  const std::string id = "leaf0-1:p12--spine2:p2";
  const JudgedRun run = simulate_run(R"({"nodes": 8, "rails": 1, "nodes_per_leaf": 4, "fabric_map": false})",
                                     {.settings = {.only_links = {id}, .switch_counters = true}});
  EXPECT_EQ(run.result.verdict, Verdict::healthy) << describe_findings(run.result);
  const auto is_it = [&](const SwitchLinkResult& cable) {
    return cable.link.id == id && cable.status == LinkStatus::ok;
  };
  EXPECT_EQ(std::ranges::count_if(run.result.switch_links, is_it), 1);
}

TEST(SwitchCounters, AnUplinkThatIsDownAgainstTheMapIsNamed) {
  const JudgedRun run = run_with_counters(adaptive_routing, R"({"kind": "down", "uplink": "leaf1-0/5"})");
  ASSERT_EQ(problems_in(run.result).size(), 1U) << describe_findings(run.result);
  EXPECT_EQ(problems_in(run.result)[0].code, FindingCode::down);
  EXPECT_EQ(problems_in(run.result)[0].part, "leaf1-0/5");
}

TEST(SwitchCounters, RoutesAreRecordedOnlyWhereTheTrafficFollowedTheTables) {
  const RunRecord record = run_with_counters(static_routing).record;
  ASSERT_FALSE(record.routes.empty());
  for (const TracedRoute& route : record.routes) {
    const SwitchPort& from = *record.links[route.sender].switch_port;
    const SwitchPort& to = *record.links[route.receiver].switch_port;
    ASSERT_EQ(route.trace.hops.size(), from.switch_name == to.switch_name ? 1U : 3U);
    EXPECT_EQ(route.trace.hops.front().address, to_text(from));
    EXPECT_THAT(route.trace.hops.back().address, testing::StartsWith(to.switch_name + ":p"));
  }
  EXPECT_TRUE(run_with_counters(adaptive_routing).record.routes.empty());
  EXPECT_TRUE(run_with_counters(R"("seed": 2)").record.routes.empty()) << "switches that hash each queue pair";
}

TEST(SwitchCounters, OnEthernetTheyAreNotCoveredAndFailNothing) {
  const JudgedRun run = run_with_counters(R"("network": "roce")");
  EXPECT_EQ(run.result.verdict, Verdict::healthy);
  EXPECT_THAT(run.result.not_covered, testing::Contains(testing::Field(&Gap::why, testing::HasSubstr("InfiniBand"))));
}

}  // namespace
}  // namespace fabric_probe
