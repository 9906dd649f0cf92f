#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "probes/sim/simulation.hpp"
#include "support/input.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

const RunHeader nightly_header{
    .settings = {.profile = Profile::nightly, .deadline = Seconds{1800}, .flow_duration = Seconds{1}}};
const RunHeader soak_header{
    .settings = {
        .profile = Profile::soak, .deadline = Seconds{600}, .flow_duration = Seconds{10}, .only_links = {bad_link}}};

std::set<std::pair<LinkIndex, LinkIndex>> surveyed_pairs(const RunRecord& record) {
  std::set<std::pair<LinkIndex, LinkIndex>> pairs;
  for (const FlowSample& flow : record.flows) {
    if (flow.plan.purpose == FlowPurpose::survey) {
      pairs.emplace(flow.plan.sender.link, flow.plan.receiver.link);
    }
  }
  return pairs;
}

TEST(SimulatedPrejob, EachLinkMeetsThreePartnersEachWayEvenAtAnOddCount) {
  const JudgedRun run = simulate_run(R"({"nodes": 13, "rails": 2, "nodes_per_leaf": 4})");
  std::vector<int> sent(run.record.links.size());
  std::vector<int> received(run.record.links.size());
  for (const auto& [sender, receiver] : surveyed_pairs(run.record)) {
    ++sent[sender];
    ++received[receiver];
  }
  EXPECT_GE(std::ranges::min(sent), 3);
  EXPECT_GE(std::ranges::min(received), 3);
}

TEST(SimulatedPrejob, RoundsDoNotGrowWithTheCluster) {
  const auto survey_rounds = [](int nodes) {
    std::set<std::uint32_t> rounds;
    for (const FlowSample& flow : simulate_run(fmt::format(R"({{"nodes": {}, "rails": 1}})", nodes)).record.flows) {
      if (flow.plan.purpose == FlowPurpose::survey) {
        rounds.insert(flow.round);
      }
    }
    return rounds.size();
  };
  EXPECT_GT(survey_rounds(64), 0U);
  EXPECT_EQ(survey_rounds(640), survey_rounds(64));
}

TEST(SimulatedPrejob, OneNamedLinkIsJudgedAgainstGoodPartners) {
  const RunHeader header{.settings = {.only_links = {bad_link}}};
  EXPECT_TRUE(is_healthy(judge_scenario(small_cluster(""), header)));
  EXPECT_TRUE(
      only_finding_is(judge_scenario(small_cluster(on_bad_link("slow", R"("direction": "rx", "value": 0.9)")), header),
                      link_answer(FindingCode::slow, Direction::rx)));
  EXPECT_TRUE(
      only_finding_is(judge_scenario(small_cluster(on_bad_link("loss", R"("direction": "tx", "value": 1e-4)")), header),
                      link_answer(FindingCode::lossy, Direction::tx)));
}

TEST(SimulatedPrejob, ANamedLinkIsNotBlamedForABadPartner) {
  const RunResult result = judge_scenario(small_cluster(on_bad_link("slow", R"("value": 0.5)")),
                                          {.settings = {.only_links = {"n4:mlx5_2:1"}}});
  EXPECT_EQ(link_named(result, "n4:mlx5_2:1").status, LinkStatus::ok) << describe_findings(result);
}

TEST(SimulatedPrejob, ANamedLinkThatDoesNotExistIsBadUsage) {
  EXPECT_THROW(judge_scenario(small_cluster(""), {.settings = {.only_links = {"n99:mlx5_0:1"}}}), InputError);
}

TEST(SimulatedPrejob, TooShortADeadlineIsKeptAndLeavesTheRunIncomplete) {
  const RunResult result = judge_scenario(small_cluster(""), {.settings = {.deadline = Seconds{2.5}}});
  EXPECT_EQ(result.verdict, Verdict::incomplete) << describe_findings(result);
  EXPECT_LE(result.elapsed.value().count(), 2.5);
}

TEST(SimulatedPrejob, NoDeadlineIsOverrunOrMakesAPartnerLookBad) {
  const std::string scenario =
      small_cluster(on_bad_link("blackhole") + R"(, {"kind": "freeze", "host": "n9", "at": 3})");
  for (const double deadline : {2, 4, 6, 9, 14, 20, 60}) {
    const RunResult result = judge_scenario(scenario, {.settings = {.deadline = Seconds{deadline}}});
    EXPECT_LE(result.elapsed.value().count(), deadline);
    EXPECT_NE(result.verdict, Verdict::healthy) << deadline;
    for (const LinkResult& link : result.links) {
      EXPECT_TRUE(link.id == bad_link || link.status < LinkStatus::degraded) << deadline << describe_findings(result);
    }
  }
}

TEST(SimulatedNightly, CoversAllPairsSizesAndBothDirectionsAtOnce) {
  const JudgedRun run = simulate_run(small_cluster(""), nightly_header);
  EXPECT_TRUE(is_healthy(run.result));
  EXPECT_EQ(surveyed_pairs(run.record).size(), 4U * 12 * 11);
  EXPECT_GT(link_named(run.result, bad_link).by_size.size(), 2U);
  EXPECT_TRUE(link_named(run.result, bad_link).duplex_tx);
}

TEST(SimulatedNightly, FindsAnyOneSlowPair) {
  const RunResult result =
      judge_scenario(small_cluster(on_bad_link("pair", R"("with": "n11:mlx5_2:1", "value": 0.5)")), nightly_header);
  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::slow, .scope = Scope::path}));
}

TEST(SimulatedNightly, FindsALossyLinkOnRoceWithLabelsSwept) {
  const JudgedRun run =
      simulate_run(small_cluster(on_bad_link("loss", R"("direction": "rx", "value": 1e-4)"), R"("network": "roce")"),
                   nightly_header);
  EXPECT_TRUE(only_finding_is(run.result, link_answer(FindingCode::lossy, Direction::rx)));
  std::set<std::uint32_t> labels;
  for (const FlowSample& flow : run.record.flows) {
    labels.insert(flow.plan.flow_label);
  }
  EXPECT_GT(labels.size(), 2U);
}

TEST(SimulatedSoak, ACleanLinkStatesTheErrorRateBoundThatItReached) {
  const RunResult result = judge_scenario(small_cluster(""), soak_header);
  EXPECT_TRUE(is_healthy(result));
  EXPECT_THAT(result.elapsed.value().count(), testing::AllOf(testing::Gt(300), testing::Le(600)));
  EXPECT_THAT(link_named(result, bad_link).bit_error_bound.value(),
              testing::AllOf(testing::Gt(1e-14), testing::Lt(1e-13)));
}

TEST(SimulatedSoak, FindsLossAndAFlapMinutesIn) {
  EXPECT_TRUE(only_finding_is(
      judge_scenario(small_cluster(on_bad_link("loss", R"("direction": "tx", "value": 3e-6)")), soak_header),
      link_answer(FindingCode::lossy, Direction::tx)));
  Answer flapping = link_answer(FindingCode::flapping);
  flapping.severity.reset();
  EXPECT_TRUE(
      only_finding_is(judge_scenario(small_cluster(on_bad_link("flap", R"("at": 200)")), soak_header), flapping));
}

TEST(ShippedScenarios, EachGivesTheAnswerThatItTeaches) {
  const std::map<std::string, Answer> answers{
      {"retrying-cable", {.code = FindingCode::lossy, .links = Names{"n7:mlx5_3:1"}, .direction = Direction::tx}},
      {"silent-slow-link", {.code = FindingCode::slow, .links = Names{"n21:mlx5_6:1"}, .direction = Direction::rx}},
      {"untidy-fabric", {.code = FindingCode::slow, .links = Names{"n21:mlx5_2:1"}, .direction = Direction::tx}},
      {"asymmetric-rail", wide_answer(FindingCode::slow, Scope::rail, "rail 5")},
      {"failing-leaf", wide_answer(FindingCode::slow, Scope::network_switch, "leaf3-1")},
      {"slow-everywhere", wide_answer(FindingCode::slow, Scope::fabric)},
      {"acs-redirect", {.code = FindingCode::acs_redirect, .links = Names{"n12:mlx5_2:1"}}},
      {"wrong-gid-index", {.code = FindingCode::gid_mismatch, .links = Names{"n5:mlx5_2:1"}}},
      {"frozen-node",
       {.code = FindingCode::node_lost,
        .severity = Severity::suspect,
        .hosts = Names{"n30"},
        .verdict = Verdict::incomplete}},
  };
  std::size_t seen = 0;
  for (const auto& file : std::filesystem::directory_iterator(source_path("configs/scenarios"))) {
    const std::string name = file.path().stem();
    const RunResult result = judge_scenario(read_scenario_text(file));
    ++seen;
    if (name == "healthy") {
      EXPECT_TRUE(is_healthy(result));
    } else if (name == "five-faults") {
      Names faults;
      for (const Finding& finding : result.findings) {
        if (!is_congestion_note(finding)) {
          faults.push_back(std::string(name_of(finding.code)) + " " +
                           (finding.links.empty() ? finding.part.value_or("") : finding.links[0]));
        }
      }
      EXPECT_THAT(faults, testing::UnorderedElementsAre("lossy n7:mlx5_3:1", "slow n19:mlx5_0:1",
                                                        "low-rate n33:mlx5_5:1", "slow n40:mlx5_1:1", "slow leaf6-2"));
    } else if (name == "twelve-faults") {
      EXPECT_EQ(std::ranges::count(result.findings, Severity::fault, &Finding::severity), 12);
    } else {
      EXPECT_TRUE(only_finding_is(result, answers.at(name))) << name;
    }
  }
  EXPECT_EQ(seen, answers.size() + 3);
}

}  // namespace
}  // namespace fabric_probe
