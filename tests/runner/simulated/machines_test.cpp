// Machines whose host memory cannot fill their cables, and what a run must say about GPUs, partitions and PCIe errors.

#include <fmt/format.h>

#include <algorithm>

#include "probes/sim/simulation.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

std::string machine_case(const std::string& name) {
  return read_scenario_text(source_path("tests/cases/scenarios") / (name + ".json"));
}

const Gap* gap_about(const RunResult& result, std::string_view words) {
  const auto found = std::ranges::find_if(result.not_covered,
                                          [&](const Gap& gap) { return gap.what.find(words) != std::string::npos; });
  return found == result.not_covered.end() ? nullptr : &*found;
}

TEST(MachineCases, GpusWithoutAPortAreNamedAndMakeARunThatDemandsThemIncomplete) {
  for (const MemoryChoice memory : {MemoryChoice::automatic, MemoryChoice::gpu}) {
    const RunResult result = judge_scenario(machine_case("gpus-without-a-port"), {.settings = {.memory = memory}});
    EXPECT_EQ(result.verdict, memory == MemoryChoice::gpu ? Verdict::incomplete : Verdict::healthy);
    const Gap* gap = gap_about(result, "GPU memory");
    ASSERT_NE(gap, nullptr);
    EXPECT_EQ(gap->what, "GPU memory of 0000:2b:00.0 on all 4 nodes");
    EXPECT_EQ(gap->why, "the nearest port is not active");
  }
}

TEST(MachineCases, APartitionKeyAtAnotherIndexIsNamedAndStillMeasured) {
  const RunResult result = judge_scenario(machine_case("pkey-at-another-index"));
  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::pkey_mismatch,
                                       .severity = Severity::suspect,
                                       .hosts = Names{"n1"},
                                       .cause_class = CauseClass::config,
                                       .mentions = {"NCCL_IB_PKEY=1"}}));
  EXPECT_EQ(links_with(result, LinkStatus::ok), 32U);
}

TEST(MachineCases, TheAdvisedPartitionKeyIndexClearsTheFinding) {
  EXPECT_TRUE(is_healthy(judge_scenario(small_cluster(
      R"({"kind": "pkey-index", "host": "n5"}, {"kind": "nccl", "host": "n5", "name": "NCCL_IB_PKEY", "text": "1"})"))));
}

TEST(MachineCases, AJobThatNamesAnEmptyPartitionKeyIndexOnOneHostCannotRunThere) {
  EXPECT_TRUE(only_finding_is(
      judge_scenario(small_cluster(R"({"kind": "nccl", "host": "n5", "name": "NCCL_IB_PKEY", "text": "3"})")),
      {.code = FindingCode::pkey_mismatch, .hosts = Names{"n5"}, .mentions = {"is empty", "NCCL_IB_PKEY=0"}}));
}

TEST(MachineCases, OneCorrectedPcieErrorIsANote) {
  const RunHeader long_enough_for_one{.settings = {.fixed_duration = true}};
  EXPECT_TRUE(only_finding_is(judge_scenario(machine_case("one-corrected-pcie-error"), long_enough_for_one),
                              {.code = FindingCode::pcie_errors, .severity = Severity::note, .hosts = Names{"n1"}}));
}

class Machine800G : public testing::TestWithParam<const char*> {
 protected:
  static std::string cluster_with(const std::string& faults, const std::string& fields = "") {
    return small_cluster(faults, fmt::format(R"("machine": "{}"{})", GetParam(), fields));
  }

  static RunHeader expecting_800() { return {.thresholds = {.expected_rate = Gbps{800}}}; }
};

TEST_P(Machine800G, PassesAtItsLineRateWithNothingToAdvise) {
  const RunResult result = judge_scenario(cluster_with("", R"(, "root": true)"), expecting_800());
  EXPECT_TRUE(is_healthy(result));
  EXPECT_TRUE(std::ranges::all_of(result.findings, is_congestion_note)) << describe_findings(result);
  EXPECT_LT(result.elapsed.value().count(), 20) << "the retests did not settle";
  for (const LinkResult& link : result.links) {
    EXPECT_EQ(link.status, LinkStatus::ok) << link.id;
    EXPECT_GT(std::min(link.tx.value(), link.rx.value()).value, 760) << link.id;
  }
}

TEST_P(Machine800G, ASlowCableIsALinkFindingWhetherOrNotHostMemoryShowsIt) {
  for (const auto& [share, fields] : {std::pair(0.8, ""), {0.8, R"(, "fabric_map": false)"}, {0.94, ""}, {0.3, ""}}) {
    const std::string fault = on_bad_link("slow", fmt::format(R"("direction": "tx", "value": {})", share));
    const RunResult result = judge_scenario(cluster_with(fault, fields), expecting_800());
    EXPECT_TRUE(only_finding_is(result, link_answer(FindingCode::slow, Direction::tx))) << share;
    EXPECT_NEAR(link_named(result, bad_link).tx.value().value, 783 * share, 10);
  }
}

TEST_P(Machine800G, ASlowPathToTheGpuIsNotLaidOnTheCable) {
  EXPECT_TRUE(only_finding_is(judge_scenario(cluster_with(on_bad_link("gpu-path", R"("value": 0.8)"))),
                              {.code = FindingCode::slow,
                               .scope = Scope::gpu_path,
                               .links = Names{bad_link},
                               .mentions = {"The cable is not the cause"}}));
}

TEST_P(Machine800G, ASlowSwitchIsOneFindingThoughBothKindsOfMemoryShowIt) {
  EXPECT_TRUE(only_finding_is(judge_scenario(cluster_with(R"({"kind": "switch", "switch": "leaf2-1", "value": 0.4})")),
                              wide_answer(FindingCode::slow, Scope::network_switch, "leaf2-1")));
}

TEST_P(Machine800G, ASlowFabricFailsItsExpectedRate) {
  EXPECT_TRUE(only_finding_is(judge_scenario(cluster_with(R"({"kind": "fabric", "value": 0.9})"), expecting_800()),
                              wide_answer(FindingCode::slow, Scope::fabric)));
}

TEST_P(Machine800G, HostMemoryAloneNeitherFailsNorProvesTheLineRate) {
  RunHeader header = expecting_800();
  header.settings.memory = MemoryChoice::host;
  const RunResult result = judge_scenario(cluster_with(""), header);
  EXPECT_EQ(result.verdict, Verdict::incomplete) << describe_findings(result);
  EXPECT_NE(gap_about(result, "--expect-gbps"), nullptr);
  EXPECT_EQ(links_with(result, LinkStatus::ok), 48U);
}

TEST_P(Machine800G, ItsOwnBaselineHoldsItToTheRateFromGpuMemory) {
  const RunHeader approved = header_with_baseline(cluster_with(""));
  EXPECT_TRUE(is_healthy(judge_scenario(cluster_with("", R"(, "seed": 2)"), approved)));
  EXPECT_TRUE(only_finding_is(judge_scenario(cluster_with(R"({"kind": "fabric", "value": 0.92})"), approved),
                              wide_answer(FindingCode::slow, Scope::fabric)));
}

TEST_P(Machine800G, ANodeWithoutGpudirectIsHeldToItsHostMemoryOnly) {
  const RunResult result = judge_scenario(cluster_with(R"({"kind": "no-gpudirect", "host": "n5"})"));
  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::gpudirect_unavailable, .hosts = Names{"n5"}}));
  EXPECT_NE(gap_about(result, "the full rate of"), nullptr);
  EXPECT_LT(result.elapsed.value().count(), 20) << "the retests did not settle";
}

INSTANTIATE_TEST_SUITE_P(Simulated, Machine800G, testing::Values("gb300", "b300"));

TEST(SimulatedGrace, WrongAcsBitsAreNeverMendedByTurningAcsOff) {
  const RunResult result = judge_scenario(small_cluster(on_bad_link("acs"), R"("machine": "gb300", "root": true)"));
  ASSERT_TRUE(
      only_finding_is(result, {.code = FindingCode::acs_redirect, .hosts = Names{"n5"}, .mentions = {"rdma_topo"}}));
  EXPECT_THAT(result.findings.front().next_step, testing::Not(testing::HasSubstr("setpci")));
}

}  // namespace
}  // namespace fabric_probe
