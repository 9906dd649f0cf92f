#pragma once

#include <gmock/gmock.h>

#include <optional>
#include <string>
#include <vector>

#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe {

/// The link that most tests break, in the middle leaf of `small_cluster`.
inline const std::string bad_link = "n5:mlx5_2:1";

/// 12 nodes by 4 rails, in 3 leaves a rail. `fields` are further members of the scenario.
std::string small_cluster(const std::string& faults, const std::string& fields = "");
/// A fault on `bad_link`.
std::string on_bad_link(const std::string& kind, const std::string& fields = "");

RunResult judge_scenario(const std::string& scenario_json, const RunHeader& header = {});

/// A right answer. What is absent is left open.
struct Answer {
  FindingCode code = FindingCode::slow;
  std::optional<Scope> scope;
  std::optional<Severity> severity = Severity::fault;
  std::optional<std::vector<std::string>> links;
  std::optional<std::vector<std::string>> hosts;
  std::optional<Direction> direction;
  std::optional<std::string> part;
  std::optional<CauseClass> cause_class;
  std::vector<std::string> mentions;  // in any of its words
  std::optional<Verdict> verdict;     // absent: what the severity implies
};

using Names = std::vector<std::string>;

/// A confirmed fault of `bad_link`.
Answer link_answer(FindingCode code, std::optional<Direction> direction = std::nullopt);
/// A confirmed fault that is wider than any host.
Answer wide_answer(FindingCode code, Scope scope, std::optional<std::string> part = std::nullopt);

/// Exactly this finding, a congestion note aside, and no link blamed that it does not name.
testing::AssertionResult only_finding_is(const RunResult& result, const Answer& answer);
/// Healthy, with no link blamed. Notes are allowed.
testing::AssertionResult is_healthy(const RunResult& result);

const LinkResult& link_named(const RunResult& result, const std::string& id);
std::size_t links_with(const RunResult& result, LinkStatus status);

}  // namespace fabric_probe
