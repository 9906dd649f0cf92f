#include "diagnosis/pair_tests.hpp"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <functional>

#include "tests/common/files.hpp"

namespace fabric_probe {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Field;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

/// Rows of "test,src,dst,gbps" for all ordered pairs.
std::string rows_of_test(std::string_view test, int endpoints, const std::function<double(int)>& gbps_of_sender) {
  std::string rows;
  for (int from = 0; from < endpoints; ++from) {
    for (int to = 0; to < endpoints; ++to) {
      rows += fmt::format("{},e{},e{},{}\n", test, from, to, gbps_of_sender(from));
    }
  }
  return rows;
}

RunResult joined_result(const std::string& rows) {
  return diagnose_pairs(parse_pair_results("test,src,dst,gbps\n" + rows, "p.csv")).result;
}

TEST(PairTests, TestsOfDifferentSpeedsAreNotCompared) {
  const RunResult result =
      joined_result(rows_of_test("read", 7, [](int) { return 40; }) + rows_of_test("write", 6, [](int) { return 90; }));
  EXPECT_EQ(result.verdict, Verdict::healthy);
  ASSERT_EQ(result.links.size(), 7U);
  EXPECT_DOUBLE_EQ(result.links[0].tx->value, 90);
  EXPECT_EQ(result.links[6].status, LinkStatus::ok);
  EXPECT_FALSE(result.links[6].tx);
  EXPECT_THAT(result.not_covered, Contains(Field(&Gap::why, HasSubstr("the rates shown are those of write"))));
}

TEST(PairTests, AFindingNamesEveryTestThatShowsIt) {
  const auto one_slow = [](int from) { return from == 2 ? 20 : 40; };
  const RunResult result = joined_result(rows_of_test("read", 6, one_slow) + rows_of_test("send", 6, one_slow) +
                                         rows_of_test("write", 6, [](int) { return 90; }));
  EXPECT_EQ(result.verdict, Verdict::suspect);
  ASSERT_EQ(result.findings.size(), 1U);
  EXPECT_THAT(result.findings[0].links, ElementsAre("e2"));
  EXPECT_THAT(result.findings[0].summary, StartsWith("In read: "));
  EXPECT_THAT(result.findings[0].evidence, Contains(StartsWith("Also in send: ")));
  EXPECT_EQ(result.links[2].status, LinkStatus::suspect);
  EXPECT_DOUBLE_EQ(result.links[2].tx->value, 20);
}

TEST(PairTests, APairThatNeverRanLeavesTheVerdictIncomplete) {
  PairResults pairs = parse_pair_results("test,src,dst,gbps\n" + rows_of_test("w", 4, [](int) { return 9; }), "p.csv");
  pairs.not_covered.push_back({"e1_e4.log", "the test did not start", true});
  EXPECT_EQ(diagnose_pairs(pairs).result.verdict, Verdict::incomplete);
}

std::vector<Finding> problems_in(const RunResult& result, std::string_view test, FindingCode code) {
  std::vector<Finding> found;
  std::ranges::copy_if(result.findings, std::back_inserter(found), [&](const Finding& finding) {
    const auto names_test = [&](const std::string& text) { return text.find(test) != std::string::npos; };
    return finding.code == code && finding.severity != Severity::note &&
           (names_test(finding.summary) || std::ranges::any_of(finding.evidence, names_test));
  });
  return found;
}

void expect_one_slow_finding_and_no_host(const RunResult& result) {
  const auto slow = problems_in(result, "alltoall_perf, 8 GPUs", FindingCode::slow);
  ASSERT_EQ(slow.size(), 1U);
  EXPECT_THAT(slow[0].hosts, IsEmpty());
  EXPECT_NE(slow[0].scope, Scope::link);
}

void expect_host_that_fails_half_its_pairs(const RunResult& result, const std::string& host) {
  std::vector<std::string> blamed;
  for (const Finding& finding : problems_in(result, "alltoall_perf, 4 GPUs", FindingCode::unreachable)) {
    blamed.insert(blamed.end(), finding.hosts.begin(), finding.hosts.end());
  }
  EXPECT_THAT(blamed, ElementsAre(host));
}

TEST(PairTestAnswers, ASummaryShowsTwoGroupsInOneTestAndAFailingHostInAnother) {
  std::string csv = "test,G,nodes,busbw\n";
  for (int a = 1; a <= 16; ++a) {
    for (int b = a + 1; b <= 16; ++b) {
      const bool fails = (a == 5 || b == 5) && (a + b) % 2 == 0;
      csv += fmt::format("alltoall_perf,8,\"n[{},{}]\",{}\n", a, b, (a % 3 == 0) == (b % 3 == 0) ? 23.5 : 14);
      csv += fmt::format("alltoall_perf,4,\"n[{},{}]\",{}\n", a, b, fails ? "" : "20");
    }
  }
  const RunResult result = diagnose_pairs(parse_pair_results(csv, "p.csv")).result;
  expect_one_slow_finding_and_no_host(result);
  expect_host_that_fails_half_its_pairs(result, "n5");
}

TEST(PairTestAnswers, SeventeenCapturedNodesAreTwoGroupsAndOneFailingHost) {
  const auto folder = captured_path("nccl-tests");
  if (!folder) {
    GTEST_SKIP() << "the captured files are not beside this checkout";
  }
  const RunResult summary = diagnose_pairs(read_pair_results(*folder / "h100-17node-summary.csv")).result;
  const RunResult logs = diagnose_pairs(read_pair_results(*folder / "h100-17node-8gpu-logs")).result;
  for (const RunResult* result : {&summary, &logs}) {
    EXPECT_EQ(result->verdict, Verdict::suspect);
    expect_one_slow_finding_and_no_host(*result);
  }
  expect_host_that_fails_half_its_pairs(summary, "cnode2-003");
}

}  // namespace
}  // namespace fabric_probe
