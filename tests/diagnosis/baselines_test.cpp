#include "diagnosis/baselines.hpp"

#include <gmock/gmock.h>

#include "support/input.hpp"
#include "tests/diagnosis/record_builder.hpp"

namespace fabric_probe {
namespace {

JudgedRun run_to_approve(const RecordBuilder& built, const std::string& name, double gbps) {
  JudgedRun run{name, built.record, {.verdict = Verdict::healthy}};
  run.result.links.assign(built.record.links.size(), {.tx = Gbps{gbps}});
  return run;
}

std::string approval_refusal(const std::vector<JudgedRun>& runs, bool force) {
  try {
    approve_runs(runs, force, {});
  } catch (const InputError& error) {
    return error.what();
  }
  return "approved";
}

TEST(Baselines, FiguresAreMediansAndUnmeasuredOnesStayAbsent) {
  const RecordBuilder built(2, 1);
  std::vector runs{run_to_approve(built, "a", 390), run_to_approve(built, "b", 200)};
  EXPECT_EQ(approve_runs(runs, false, {}).links.at(0).tx, Gbps{295});
  runs.push_back(run_to_approve(built, "c", 392));
  const Baseline baseline = approve_runs(runs, false, {});
  ASSERT_EQ(baseline.links.size(), 2U);
  EXPECT_EQ(baseline.runs, 3);
  EXPECT_EQ(baseline.links[1].tx, Gbps{390});
  EXPECT_FALSE(baseline.links[1].rx);
}

TEST(Baselines, AnUnhealthyRunNeedsForceAndItsDownPortsAreLeftOut) {
  RecordBuilder built(2, 1);
  built.set_state(1, 0, PortState::down);
  std::vector runs{run_to_approve(built, "monday", 390)};
  runs[0].result.verdict = Verdict::fault;
  EXPECT_THAT(approval_refusal(runs, false), testing::ContainsRegex("monday.*fault"));
  EXPECT_EQ(approve_runs(runs, true, {}).links.size(), 1U);
}

TEST(Baselines, RunsOfDifferentSourcesOrSettingsDoNotMixEvenByForce) {
  const RecordBuilder built(2, 1);
  std::vector runs{run_to_approve(built, "a", 390), run_to_approve(built, "b", 390)};
  runs[1].record.header.settings.queue_pairs = 8;
  EXPECT_THAT(approval_refusal(runs, true), testing::HasSubstr("--qps"));
  runs[1].record.header.source = Source::simulated;
  EXPECT_THAT(approval_refusal(runs, true), testing::HasSubstr("simulated"));
}

TEST(Baselines, AReplacedCardLeavesOnlyItsSuccessor) {
  RecordBuilder built(1, 1);
  std::vector runs{run_to_approve(built, "old", 300)};
  built.record.header.started += std::chrono::days{1};
  built.port(0, 0).guid = 0xBEEF;
  runs.push_back(run_to_approve(built, "new", 390));
  const Baseline baseline = approve_runs(runs, false, {});
  ASSERT_EQ(baseline.links.size(), 1U);
  EXPECT_EQ(baseline.links[0].guid, 0xBEEFU);
  EXPECT_EQ(baseline.links[0].tx, Gbps{390});
}

TEST(Baselines, OnlySettingsThatChangeTheFiguresMakeAMismatch) {
  RecordBuilder built(2, 1);
  RunHeader& header = built.record.header;
  header.baseline = built.approve();
  header.settings.seed = 9;
  header.settings.deadline = Seconds{600};
  header.settings.only_links = {"n0:mlx5_0:1"};
  EXPECT_EQ(baseline_mismatch(header), std::nullopt);
  header.settings.message_bytes = 4096;
  EXPECT_THAT(baseline_mismatch(header).value(), testing::HasSubstr("--size was automatic, and is 4096 here"));
}

TEST(Baselines, ASimulatedOrImportedOneNeverJudgesHardware) {
  RecordBuilder built(2, 1);
  built.record.header.baseline = built.approve();
  for (const Source source : {Source::simulated, Source::imported}) {
    built.record.header.baseline->source = source;
    EXPECT_THAT(baseline_mismatch(built.record.header).value(), testing::HasSubstr(std::string(name_of(source))));
  }
}

TEST(Baselines, PortsAreKnownByGuidAndNewOnesByModel) {
  RecordBuilder built(3, 1);
  const Baseline baseline = built.approve();
  built.node(0).host = "renamed";
  built.port(1, 0).guid = 0xBEEF;
  built.port(2, 0).guid = 0xF00D;
  built.port(2, 0).model = "ConnectX-8";
  const auto expected = match_baseline(built.record, baseline);
  EXPECT_EQ(expected[0].own, baseline.links.data());
  EXPECT_EQ(expected[1].own, nullptr);
  EXPECT_EQ(expected[1].model_throughput, Gbps{388});
  EXPECT_EQ(expected[1].model_gpu_throughput, Gbps{388});
  EXPECT_FALSE(expected[2].model_throughput);
}

TEST(Baselines, PortsWithNoGuidOrASharedOneAreKnownByName) {
  for (const std::uint64_t guid : {0U, 7U}) {
    RecordBuilder built(2, 1);
    built.port(0, 0).guid = built.port(1, 0).guid = guid;
    const Baseline baseline = built.approve();
    ASSERT_EQ(baseline.links.size(), 2U);
    EXPECT_EQ(match_baseline(built.record, baseline)[1].own, &baseline.links[1]);
  }
}

TEST(Baselines, ImportedEndpointsAreKnownByName) {
  RecordBuilder built(0, 0);
  built.record.header.source = Source::imported;
  built.record.nodes = {{.host = "a", .ports = {{}}}, {.host = "b", .ports = {{}}}};
  built.record.links = {{.node = 0}, {.node = 1}};
  const Baseline baseline = approve_runs(std::vector{run_to_approve(built, "pairs", 90)}, false, {});
  std::swap(built.node(0), built.node(1));
  EXPECT_EQ(match_baseline(built.record, baseline)[0].own, &baseline.links.at(1));
}

TEST(FlapHistory, HoldsTheLatestCountsAndRecentPortsThatTheRunDidNotSee) {
  RecordBuilder built(1, 1);
  const UtcTime started = built.record.header.started;
  const std::uint64_t guid = built.port(0, 0).guid;
  built.counter(0, 0, Moment::end, "link_downed").count = 4;
  built.record.header.earlier_ports = {{guid, "boot-of-n0", 1, started - std::chrono::days{1}},
                                       {0xA1, "other", 2, started - std::chrono::days{1}},
                                       {0xA2, "other", 3, started - std::chrono::days{30}}};
  const auto history = port_history_after(built.record);
  ASSERT_EQ(history.size(), 2U);
  EXPECT_EQ(history[0].guid, guid);
  EXPECT_EQ(history[0].link_downs, 4U);
  EXPECT_TRUE(history[0].seen == started + std::chrono::seconds{8});
  EXPECT_EQ(history[1].guid, 0xA1U);
}

}  // namespace
}  // namespace fabric_probe
