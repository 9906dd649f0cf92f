// The scenarios of tests/cases/scenarios, each of which once drew a wrong answer.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "probes/sim/simulation.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

#ifndef NDEBUG
constexpr bool affords_hundreds_of_nodes = false;
#else
constexpr bool affords_hundreds_of_nodes = true;
#endif

std::string hard_scenario(const std::string& name) {
  return read_scenario_text(source_path("tests/cases/scenarios") / (name + ".json"));
}

/// The same place, with another kind or size of fault.
std::string hard_scenario_with(const std::string& name, const std::string& kind, std::optional<double> value) {
  auto scenario = nlohmann::json::parse(hard_scenario(name));
  auto& fault = scenario.at("faults").at(0);
  fault["kind"] = kind;
  fault.erase("value");
  if (value) {
    fault["value"] = *value;
  }
  return scenario.dump();
}

RunHeader nightly_run(Seconds flow_duration = Seconds{0.5}, Seconds deadline = Seconds{1800}) {
  return {.settings = {.profile = Profile::nightly, .deadline = deadline, .flow_duration = flow_duration}};
}

/// The fault is that of leaf1-0, which holds n0 to n7, and which the run has no map to name.
void expect_one_unnamed_switch(const std::string& scenario, FindingCode code) {
  const RunResult result = judge_scenario(scenario);
  EXPECT_TRUE(only_finding_is(result, wide_answer(code, Scope::network_switch)));
  for (int node = 0; node < 32; ++node) {
    EXPECT_EQ(link_named(result, fmt::format("n{}:mlx5_1:1", node)).status,
              node < 8 ? LinkStatus::affected : LinkStatus::ok)
        << "n" << node;
  }
}

testing::AssertionResult has_confirmed(const RunResult& result, FindingCode code, const std::string& link,
                                       Direction direction) {
  const bool found = std::ranges::any_of(result.findings, [&](const Finding& finding) {
    return finding.code == code && finding.severity == Severity::fault && finding.links == Names{link} &&
           finding.direction == direction;
  });
  return found ? testing::AssertionSuccess() : testing::AssertionFailure() << describe_findings(result);
}

TEST(HardScenarios, UniformLossIsOneFindingForTheFabric) {
  Answer answer = wide_answer(FindingCode::lossy, Scope::fabric);
  answer.severity.reset();  // 1e-6 is the threshold itself
  EXPECT_TRUE(only_finding_is(judge_scenario(hard_scenario("uniform-loss")), answer));
}

TEST(HardScenarios, UniformLossIsOneFindingForTheFabricAtAnyRate) {
  for (const double loss : {3e-6, 1e-4, 0.03}) {
    EXPECT_TRUE(only_finding_is(judge_scenario(hard_scenario_with("uniform-loss", "loss", loss)),
                                wide_answer(FindingCode::lossy, Scope::fabric)))
        << loss;
  }
}

TEST(HardScenarios, ALossyLeafWithoutAMapIsOneUnnamedSwitch) {
  expect_one_unnamed_switch(hard_scenario("lossy-leaf-no-map"), FindingCode::lossy);
}

TEST(HardScenarios, ABlackHoledLeafWithoutAMapIsOneUnnamedSwitch) {
  expect_one_unnamed_switch(hard_scenario_with("lossy-leaf-no-map", "blackhole", std::nullopt),
                            FindingCode::unreachable);
}

TEST(HardScenarios, ALateLeafWithoutAMapIsOneUnnamedSwitch) {
  expect_one_unnamed_switch(hard_scenario_with("lossy-leaf-no-map", "latency", 20), FindingCode::high_latency);
}

TEST(HardScenarios, ALeafWhosePortsAreUnevenlySlowIsOneSwitch) {
  EXPECT_TRUE(only_finding_is(judge_scenario(hard_scenario("uneven-leaf")),
                              wide_answer(FindingCode::slow, Scope::network_switch, "leaf1-0")));
}

TEST(HardScenarios, CollisionsDoNotLowerTheFiguresOfALargeNightlyRun) {
  if (!affords_hundreds_of_nodes) {
    GTEST_SKIP() << "a nightly run of 512 nodes needs an optimised build";
  }
  const RunResult result = judge_scenario(hard_scenario("nightly-512-healthy"), nightly_run());
  EXPECT_TRUE(is_healthy(result));
  const auto near_the_ceiling = [](const LinkResult& link) {
    return link.tx && link.rx && std::abs(link.tx->value - 391) < 4 && std::abs(link.rx->value - 391) < 4;
  };
  EXPECT_GE(std::ranges::count_if(result.links, near_the_ceiling), 507);
}

TEST(HardScenarios, CollisionsDoNotHideASlowLinkInALargeNightlyRun) {
  if (!affords_hundreds_of_nodes) {
    GTEST_SKIP() << "a nightly run of 256 nodes needs an optimised build";
  }
  EXPECT_TRUE(only_finding_is(
      judge_scenario(hard_scenario("nightly-256-one-slow"), nightly_run(Seconds{3})),
      {.code = FindingCode::slow, .scope = Scope::link, .links = Names{"n7:mlx5_0:1"}, .direction = Direction::both}));
}

TEST(HardScenarios, RetestsComeBeforeTheOptionalRoundsOfAShortNightlyRun) {
  const RunResult result = judge_scenario(hard_scenario("short-nightly"), nightly_run(Seconds{0.5}, Seconds{15}));
  EXPECT_TRUE(has_confirmed(result, FindingCode::lossy, "n1:mlx5_0:1", Direction::tx));
  EXPECT_TRUE(has_confirmed(result, FindingCode::slow, "n2:mlx5_0:1", Direction::rx));
  EXPECT_EQ(links_with(result, LinkStatus::degraded) + links_with(result, LinkStatus::suspect), 2U);
}

TEST(HardScenarios, LossMeasuredBeforeACrashIsStillReported) {
  const RunResult result = judge_scenario(hard_scenario("lossy-then-crash"), nightly_run());
  Names findings;
  for (const Finding& finding : result.findings) {
    if (finding.severity >= Severity::suspect) {
      EXPECT_EQ(finding.hosts, Names{"n3"}) << describe_findings(result);
      findings.emplace_back(name_of(finding.code));
    }
  }
  EXPECT_THAT(findings, testing::UnorderedElementsAre("lossy", "node-lost")) << describe_findings(result);
  EXPECT_GE(link_named(result, "n3:mlx5_1:1").status, LinkStatus::suspect);
}

TEST(HardScenarios, ANodeAloneOnItsLeafIsOnlyFurtherFromItsPartners) {
  EXPECT_TRUE(is_healthy(judge_scenario(hard_scenario("alone-on-its-leaf"))));
}

TEST(HardScenarios, ASlowGpuThatABaselineApprovesIsHealthy) {
  const JudgedRun first = simulate_run(hard_scenario("approved-gpu"));
  EXPECT_TRUE(only_finding_is(first.result,
                              {.code = FindingCode::slow, .scope = Scope::gpu_path, .links = Names{"n3:mlx5_1:1"}}));
  const RunHeader approved{.baseline = approve_runs({&first, 1}, true, first.record.header.started)};
  EXPECT_TRUE(is_healthy(judge_scenario(hard_scenario("approved-gpu"), approved)));
}

TEST(HardScenarios, OfTwoNodesEitherMayBeTheSlowOne) {
  const RunResult result = judge_scenario(hard_scenario("two-nodes-one-slow"));
  ASSERT_EQ(result.findings.size(), 1U) << describe_findings(result);
  const Finding& finding = result.findings.front();
  EXPECT_EQ(finding.code, FindingCode::slow);
  EXPECT_GE(finding.severity, Severity::suspect);
  EXPECT_NE(finding.scope, Scope::fabric);
  EXPECT_THAT(finding.candidates, testing::IsSupersetOf({"n0", "n1"}));
  EXPECT_EQ(links_with(result, LinkStatus::ok), 0U);
}

}  // namespace
}  // namespace fabric_probe
