// The scenarios of tests/cases whose answers come from the audits and the headline.

#include "reports/headline.hpp"
#include "support/input.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

RunResult judge_audit_case(const std::string& name) {
  return judge_scenario(read_text(source_path("tests/cases/scenarios") / (name + ".json"), mebibyte));
}

TEST(AuditCases, RailDown) {
  EXPECT_TRUE(only_finding_is(judge_audit_case("rail-down"), wide_answer(FindingCode::down, Scope::rail, "rail 7")));
}

TEST(AuditCases, TwoNodesAtHalfRate) {
  const RunResult result = judge_audit_case("two-nodes-at-half-rate");
  Names hosts;
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::note) {
      EXPECT_EQ(finding.code, FindingCode::low_rate) << describe_findings(result);
      hosts.insert(hosts.end(), finding.hosts.begin(), finding.hosts.end());
    }
  }
  EXPECT_THAT(hosts, testing::UnorderedElementsAre("n3", "n4"));
  EXPECT_EQ(links_with(result, LinkStatus::degraded), 16U);
}

TEST(AuditCases, OneNode) {
  const RunResult result = judge_audit_case("one-node");
  EXPECT_EQ(result.verdict, Verdict::healthy);
  EXPECT_EQ(headline_of(result).news, "8 adapters and 8 GPU paths passed in loopback; no cable was tested");
}

}  // namespace
}  // namespace fabric_probe
