#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

const std::string on_roce = R"("network": "roce")";

Answer config_answer(FindingCode code, Names mentions = {}) {
  return {.code = code, .hosts = Names{"n5"}, .cause_class = CauseClass::config, .mentions = std::move(mentions)};
}

std::string nccl_fault(const std::string& place, const std::string& name, const std::string& text) {
  return R"({"kind": "nccl", )" + place + R"(, "name": ")" + name + R"(", "text": ")" + text + "\"}";
}

TEST(SimulatedAddressing, TheGidIndexOfOneNodeCannotReachItsPeers) {
  for (const std::string index : {"1", "9"}) {
    const RunResult result =
        judge_scenario(small_cluster(R"({"kind": "gid-index", "host": "n5", "value": )" + index + "}", on_roce));
    EXPECT_TRUE(only_finding_is(result, config_answer(FindingCode::gid_mismatch, {"index 3"}))) << index;
  }
}

TEST(SimulatedAddressing, TheGidIndexOfTheWholeJobIsWrong) {
  Answer answer = wide_answer(FindingCode::gid_mismatch, Scope::fabric);
  answer.mentions = {"index 3"};
  EXPECT_TRUE(only_finding_is(
      judge_scenario(small_cluster(R"({"kind": "gid-index", "all": true, "value": 0})", on_roce)), answer));
}

TEST(SimulatedAddressing, AMovedGidMattersOnlyWhereTheJobFixesTheIndex) {
  EXPECT_TRUE(is_healthy(judge_scenario(small_cluster(on_bad_link("gid-moved"), on_roce))));
  const RunResult result = judge_scenario(
      small_cluster(on_bad_link("gid-moved") + R"(, {"kind": "gid-index", "all": true, "value": 3})", on_roce));
  Answer answer = config_answer(FindingCode::gid_mismatch, {"index 7"});
  answer.links = Names{bad_link};
  EXPECT_TRUE(only_finding_is(result, answer));
}

TEST(SimulatedAddressing, SmallWritesPassAndFullOnesDoNot) {
  Answer answer = config_answer(FindingCode::mtu_mismatch, {"2048"});
  answer.links = Names{bad_link};
  const RunResult result = judge_scenario(small_cluster(on_bad_link("mtu", R"("value": 2048)"), on_roce));
  EXPECT_TRUE(only_finding_is(result, answer));
  EXPECT_EQ(links_with(result, LinkStatus::ok), 47U);
}

TEST(SimulatedAddressing, AUsablePartitionKeyAwayFromIndexZeroIsMeasuredAndReported) {
  const RunResult result = judge_scenario(small_cluster(R"({"kind": "pkey-index", "all": true, "value": 2})"));
  EXPECT_TRUE(only_finding_is(result, {.code = FindingCode::pkey_mismatch,
                                       .scope = Scope::fabric,
                                       .severity = Severity::suspect,
                                       .mentions = {"NCCL_IB_PKEY=2"}}));
  EXPECT_EQ(links_with(result, LinkStatus::ok), 48U);
}

TEST(SimulatedAddressing, ANodeSharesNoPartition) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(R"({"kind": "pkey", "host": "n5"})")),
                              config_answer(FindingCode::pkey_mismatch)));
}

TEST(SimulatedCabling, TwoSwappedCablesShowInTheMapTheSubnetsOrWhatTheyReach) {
  for (const char* fields : {"", R"("fabric_map": false, "isolated_rails": true)",
                             R"("fabric_map": false, "isolated_rails": true, "subnet_per_rail": false)",
                             R"("isolated_rails": true, "subnet_per_rail": false)"}) {
    const RunResult result = judge_scenario(small_cluster(on_bad_link("swap", R"("with": "n5:mlx5_0:1")"), fields));
    EXPECT_TRUE(only_finding_is(
        result, {.code = FindingCode::miscabled, .severity = {}, .links = Names{"n5:mlx5_0:1", bad_link}}))
        << fields;
    EXPECT_NE(result.verdict, Verdict::healthy) << fields;
  }
}

TEST(SimulatedNccl, TheHcaListSelectsOtherRailsOnOneNode) {
  const RunResult result = judge_scenario(small_cluster(nccl_fault(R"("all": true)", "NCCL_IB_HCA", "mlx5") + "," +
                                                        nccl_fault(R"("host": "n5")", "NCCL_IB_HCA", "^mlx5_2")));
  Answer answer = config_answer(FindingCode::nccl_hca_mismatch, {"NCCL_IB_HCA"});
  answer.severity.reset();
  EXPECT_TRUE(only_finding_is(result, answer));
}

TEST(SimulatedNccl, APrefixInTheHcaListCatchesAStoragePort) {
  const RunResult result = judge_scenario(small_cluster(
      nccl_fault(R"("all": true)", "NCCL_IB_HCA", "mlx5_0,mlx5_1,mlx5_2,mlx5_3"), R"("storage_ports": 1)"));
  EXPECT_TRUE(only_finding_is(
      result, {.code = FindingCode::nccl_hca_mismatch, .severity = {}, .mentions = {"mlx5_10", "=mlx5_0"}}));
}

TEST(SimulatedNccl, ALongTimeoutIsANoteWithItsSilence) {
  EXPECT_TRUE(
      only_finding_is(judge_scenario(small_cluster(nccl_fault(R"("all": true)", "NCCL_IB_TIMEOUT", "22"))),
                      {.code = FindingCode::nccl_long_timeout, .severity = Severity::note, .mentions = {"22"}}));
}

TEST(SimulatedDrift, OtherSoftwareOnOneNodeIsANote) {
  for (const std::string name : {"firmware", "driver", "kernel"}) {
    EXPECT_TRUE(only_finding_is(
        judge_scenario(small_cluster(R"({"kind": "drift", "host": "n5", "name": ")" + name + "\"}")),
        {.code = FindingCode::drift, .severity = Severity::note, .hosts = Names{"n5"}, .mentions = {name}}));
  }
}

TEST(SimulatedDrift, OtherFirmwareEverywhereShowsAgainstTheBaseline) {
  EXPECT_TRUE(only_finding_is(judge_scenario(small_cluster(R"({"kind": "drift", "all": true, "name": "firmware"})"),
                                             header_with_baseline(small_cluster(""))),
                              {.code = FindingCode::drift, .severity = Severity::note}));
}

TEST(SimulatedDrift, IsTiedToASlowdownOfExactlyThoseNodes) {
  const RunResult result = judge_scenario(small_cluster(
      R"({"kind": "drift", "host": "n5", "name": "firmware"}, {"kind": "slow", "host": "n5", "value": 0.9})"));
  bool tied = false;
  for (const Finding& finding : result.findings) {
    const std::string other_half = finding.code == FindingCode::drift ? "slow" : "firmware";
    tied |= (finding.summary + testing::PrintToString(finding.evidence)).find(other_half) != std::string::npos &&
            finding.hosts == Names{"n5"};
  }
  EXPECT_TRUE(tied) << describe_findings(result);
  EXPECT_EQ(result.verdict, Verdict::fault);
}

}  // namespace
}  // namespace fabric_probe
