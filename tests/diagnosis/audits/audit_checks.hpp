#pragma once

#include <gmock/gmock.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "diagnosis/audits/audits.hpp"
#include "tests/diagnosis/record_builder.hpp"

namespace fabric_probe {

/// One line for each finding: "fault down link: n1:mlx5_0:1 is down".
inline std::string audit_findings(const RecordBuilder& built, const Baseline* baseline = nullptr) {
  std::string lines;
  for (const Blame& blame : audit_hosts(built.record, baseline).blames) {
    const Finding& finding = blame.finding;
    lines.append(name_of(finding.severity)).append(" ").append(name_of(finding.code)).append(" ");
    lines.append(name_of(finding.scope)).append(": ").append(finding.summary).append("\n");
  }
  return lines;
}

/// One line for each gap: "what: why".
inline std::string audit_gaps(const RecordBuilder& built) {
  std::string lines;
  for (const Gap& gap : audit_hosts(built.record, nullptr).gaps) {
    lines.append(gap.expected ? "expected " : "").append(gap.what).append(": ").append(gap.why).append("\n");
  }
  return lines;
}

/// Fails the test unless there is exactly one finding, of this kind, with evidence and a next step.
inline Blame sole_audit_blame(const RecordBuilder& built, const std::string& kind, const Baseline* baseline = nullptr) {
  const Audit audit = audit_hosts(built.record, baseline);
  const std::string findings = audit_findings(built, baseline);
  if (audit.blames.size() != 1 || !findings.starts_with(kind + ":")) {
    throw std::runtime_error("expected only " + kind + ", and found:\n" + findings);
  }
  EXPECT_FALSE(audit.blames[0].finding.evidence.empty());
  EXPECT_FALSE(audit.blames[0].finding.next_step.empty());
  return audit.blames[0];
}

using testing::HasSubstr;

}  // namespace fabric_probe
