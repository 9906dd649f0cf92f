#include <fmt/format.h>

#include "diagnosis/layout.hpp"
#include "probes/sim/simulation.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/answers.hpp"

// Times here are those of the simulated clock.

namespace fabric_probe {
namespace {

constexpr Seconds screening_flow{0.1};
constexpr Seconds full_flow{0.5};

std::vector<Seconds> retest_durations(const RunRecord& record) {
  std::vector<Seconds> durations;
  for (const FlowSample& flow : record.flows) {
    if (flow.plan.purpose == FlowPurpose::retest &&
        (record.link_id(flow.plan.sender.link) == bad_link || record.link_id(flow.plan.receiver.link) == bad_link)) {
      durations.push_back(flow.plan.duration);
    }
  }
  return durations;
}

TEST(Screening, FlowsCarryAsManyPacketsAtAnyRate) {
  EXPECT_EQ(survey_duration(simulate_run(small_cluster("")).record), screening_flow);
  EXPECT_EQ(survey_duration(simulate_run(small_cluster("", R"("link_gbps": 100)")).record), 4 * screening_flow);
}

TEST(Screening, IsLeftOutWhereTheUserChoseTheDurationOrTheLinks) {
  for (const ProbeSettings& settings :
       {ProbeSettings{.fixed_duration = true}, ProbeSettings{.only_links = {bad_link}}}) {
    for (const FlowSample& flow : simulate_run(small_cluster(""), {.settings = settings}).record.flows) {
      EXPECT_EQ(flow.plan.duration, full_flow);
    }
  }
}

TEST(Screening, ANoisyFabricIsSurveyedAgainWithFullFlowsAndLosesNoSensitivity) {
  const std::string noisy = small_cluster("", R"("noise": 0.007)");
  const JudgedRun screened = simulate_run(noisy);
  const JudgedRun fixed = simulate_run(noisy, {.settings = {.fixed_duration = true}});

  EXPECT_EQ(screened.record.flows.front().plan.duration, screening_flow);
  EXPECT_EQ(survey_duration(screened.record), full_flow);
  EXPECT_NEAR(screened.result.sensitivity.slow_share.value(), fixed.result.sensitivity.slow_share.value(), 0.003);
}

TEST(Screening, OnlyHarmNearTheThresholdGetsLongRetests) {
  const JudgedRun gross = simulate_run(small_cluster(on_bad_link("slow", R"("value": 0.5, "direction": "tx")")));
  const JudgedRun slight = simulate_run(small_cluster(on_bad_link("slow", R"("value": 0.968, "direction": "tx")")));

  EXPECT_TRUE(only_finding_is(gross.result, link_answer(FindingCode::slow, Direction::tx)));
  EXPECT_TRUE(only_finding_is(slight.result, link_answer(FindingCode::slow, Direction::tx)));
  EXPECT_THAT(retest_durations(gross.record),
              testing::AllOf(testing::Not(testing::IsEmpty()), testing::Each(screening_flow)));
  EXPECT_THAT(retest_durations(slight.record), testing::Contains(full_flow));
}

TEST(Screening, ABaselineOfFullFlowsStillApplies) {
  const JudgedRun approved = simulate_run(small_cluster(""), {.settings = {.fixed_duration = true}});
  const RunHeader header{.baseline = approve_runs({&approved, 1}, false, approved.record.header.started)};

  EXPECT_TRUE(is_healthy(judge_scenario(small_cluster(""), header)));
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(R"({"kind": "fabric", "value": 0.94})"), header),
                              wide_answer(FindingCode::slow, Scope::fabric)));
}

TEST(DeadFlows, ADeadLinkLeavesTheSurveyOnceTwoGoodPartnersHaveTriedIt) {
  const JudgedRun run = simulate_run(small_cluster(on_bad_link("blackhole")));

  EXPECT_TRUE(only_finding_is(run.result, link_answer(FindingCode::unreachable)));
  EXPECT_EQ(std::ranges::count_if(
                run.record.flows,
                [](const FlowSample& flow) { return flow.plan.purpose == FlowPurpose::survey && flow.failure; }),
            3);
  EXPECT_EQ(links_with(run.result, LinkStatus::ok), run.result.links.size() - 1);
}

TEST(DeadFlows, HoldUpNoRoundOfTheSurvey) {
  const JudgedRun run =
      simulate_run(read_scenario_text(source_path("tests/cases/scenarios/dead-flows-take-long.json")));

  EXPECT_EQ(std::ranges::count(run.result.findings, Severity::fault, &Finding::severity), 2)
      << describe_findings(run.result);
  EXPECT_EQ(link_named(run.result, "n15:mlx5_1:1").status, LinkStatus::degraded);
  EXPECT_EQ(std::ranges::count(run.result.findings, FindingCode::mtu_mismatch, &Finding::code), 1);
  for (std::size_t index = 1; run.record.flows.at(index - 1).round < 10; ++index) {
    EXPECT_LT(run.record.flows.at(index).started - run.record.flows[index - 1].started, full_flow);
  }
  EXPECT_LT(run.result.elapsed, Seconds{10});
}

}  // namespace
}  // namespace fabric_probe
