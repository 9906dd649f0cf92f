#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

Answer gpu_path_answer(FindingCode code) {
  return {.code = code, .scope = Scope::gpu_path, .links = Names{bad_link}, .hosts = Names{"n5"}};
}

/// Something could not be tested on n5.
Answer untestable_answer(FindingCode code) {
  return {.code = code, .severity = Severity::suspect, .hosts = Names{"n5"}, .verdict = Verdict::incomplete};
}

TEST(SimulatedGpu, SlowOnlyFromGpuMemoryNamesTheGpu) {
  for (const std::string& fault :
       {on_bad_link("gpu-path", R"("value": 0.95)"), on_bad_link("gpu-path", R"("value": 0.3)"),
        on_bad_link("gpu-slot", R"("value": 0.5)")}) {
    const JudgedRun run = simulate_run(small_cluster(fault));
    Answer answer = gpu_path_answer(FindingCode::slow);
    answer.part = to_text(run.record.nodes[5].gpus[2].pci);
    EXPECT_TRUE(only_finding_is(run.result, answer)) << fault;
    EXPECT_GT(link_named(run.result, bad_link).tx.value().value, 385) << fault;
  }
}

TEST(SimulatedGpu, AcsRedirectNamesTheBridgeForRoot) {
  for (const char* share : {R"("value": 0.4)", R"("value": 0)"}) {
    const JudgedRun run = simulate_run(small_cluster(on_bad_link("acs", share), R"("root": true)"));
    EXPECT_TRUE(only_finding_is(run.result, {.code = FindingCode::acs_redirect,
                                             .links = Names{bad_link},
                                             .part = to_text(run.record.nodes[5].gpus[2].redirecting_bridges.at(0))}))
        << share;
  }
}

TEST(SimulatedGpu, AcsRedirectWithoutRootIsAGpuPathWithAcsUnreadable) {
  for (const char* share : {R"("value": 0.4)", R"("value": 0)"}) {
    const RunResult result = judge_scenario(small_cluster(on_bad_link("acs", share)));
    ASSERT_FALSE(result.findings.empty()) << share;
    Answer answer = gpu_path_answer(result.findings.front().code);
    answer.mentions = {"ACS unreadable"};
    EXPECT_TRUE(only_finding_is(result, answer)) << share;
    EXPECT_NE(answer.code, FindingCode::acs_redirect) << "it cannot know that";
  }
}

TEST(SimulatedGpu, NeitherDmabufNorPeermemWorks) {
  const RunResult result = judge_scenario(small_cluster(R"({"kind": "no-gpudirect", "host": "n5"})"));
  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::gpudirect_unavailable,
                                       .severity = {},
                                       .hosts = Names{"n5"},
                                       .mentions = {"dma-buf", "peermem"}}));
  EXPECT_TRUE(link_named(result, bad_link).tx);
  EXPECT_FALSE(link_named(result, bad_link).gpus.at(0).tx);
}

TEST(SimulatedGpu, ItsNearestAdapterIsMissing) {
  const JudgedRun run = simulate_run(small_cluster(on_bad_link("missing")));
  EXPECT_TRUE(only_finding_is(run.result, {.code = FindingCode::missing_device,
                                           .hosts = Names{"n5"},
                                           .mentions = {to_text(run.record.nodes[5].gpus[2].pci)}}));
}

TEST(SimulatedPcie, ADowngradedHopIsNamed) {
  for (const auto& [fault, hop] : {std::pair{on_bad_link("pcie-speed", R"("hop": "uplink")"), 1},
                                   std::pair{on_bad_link("pcie-width", R"("hop": "adapter")"), 0}}) {
    const JudgedRun run = simulate_run(small_cluster(fault));
    EXPECT_TRUE(
        only_finding_is(run.result, {.code = FindingCode::pcie_downgraded,
                                     .links = Names{bad_link},
                                     .mentions = {to_text(run.record.nodes[5].ports[2].pcie_path.at(hop).lower)}}))
        << fault;
  }
}

TEST(SimulatedPcie, AGpuThatStaysDowngradedUnderLoad) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("pcie-speed", R"("hop": "gpu")"))),
                              {.code = FindingCode::pcie_downgraded, .hosts = Names{"n5"}}));
}

TEST(SimulatedPcie, CorrectedErrorsDuringTheRun) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("pcie-errors"))),
                              {.code = FindingCode::pcie_errors, .severity = {}, .links = Names{bad_link}}));
}

TEST(SimulatedHost, SlowOnEveryRailIsOneNodeFinding) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(R"({"kind": "slow", "host": "n5", "value": 0.9})")),
                              {.code = FindingCode::slow, .scope = Scope::node, .hosts = Names{"n5"}}));
}

TEST(SimulatedHost, FrozenOrDeadAtAnyMomentIsLostAndBlamesNoLink) {
  for (const std::string kind : {"freeze", "crash"}) {
    for (const char* when : {"", R"(, "earlier": true)", R"(, "at": 0.59)", R"(, "at": 0.62)", R"(, "at": 2.2)"}) {
      const RunResult result = judge_scenario(small_cluster(R"({"host": "n5", "kind": ")" + kind + '"' + when + "}"));
      EXPECT_TRUE(only_finding_is(result, untestable_answer(FindingCode::node_lost))) << kind << when;
      EXPECT_EQ(links_with(result, LinkStatus::down) + links_with(result, LinkStatus::degraded), 0U) << kind << when;
      EXPECT_GE(links_with(result, LinkStatus::ok), 44U) << kind << when;
    }
  }
}

TEST(SimulatedHost, AConfirmedFaultOutranksALostNode) {
  EXPECT_EQ(
      judge_scenario(small_cluster(on_bad_link("slow", R"("value": 0.5)") + R"(, {"kind": "freeze", "host": "n9"})"))
          .verdict,
      Verdict::fault);
}

TEST(SimulatedLimits, EightMebibytesOfLockedMemoryIsANote) {
  const RunResult result = judge_scenario(small_cluster(R"({"kind": "memlock", "host": "n5", "value": 8388608})"));
  EXPECT_TRUE(
      only_finding_is(result, {.code = FindingCode::memlock, .severity = Severity::note, .hosts = Names{"n5"}}));
  EXPECT_TRUE(link_named(result, bad_link).tx);
}

TEST(SimulatedLimits, TooLittleLockedMemoryEvenForSmallBuffers) {
  const RunResult result = judge_scenario(small_cluster(R"({"kind": "memlock", "host": "n5"})"));
  ASSERT_TRUE(only_finding_is(result, untestable_answer(FindingCode::memlock)));
  EXPECT_TRUE(result.findings[0].links.empty());
  EXPECT_EQ(links_with(result, LinkStatus::affected), 4U);
  EXPECT_EQ(links_with(result, LinkStatus::ok), 44U);
}

TEST(SimulatedLimits, NoQueuePairIsLeft) {
  Answer answer = untestable_answer(FindingCode::qp_exhausted);
  answer.mentions = {"0 of 2"};
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(on_bad_link("qp-exhausted"))), answer));
}

}  // namespace
}  // namespace fabric_probe
