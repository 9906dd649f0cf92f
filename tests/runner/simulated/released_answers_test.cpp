// tests/cases/released_answers.jsonl holds tidy scenarios that the first release answered rightly, with its answers.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "support/input.hpp"
#include "support/text.hpp"
#include "tests/common/files.hpp"
#include "tests/runner/simulated/answers.hpp"

namespace fabric_probe {
namespace {

RunHeader header_of_released_case(const nlohmann::json& released) {
  RunHeader header;
  if (released.value("baseline", false)) {
    nlohmann::json other_day = released.at("scenario");
    other_day["seed"] = other_day.at("seed").get<std::uint64_t>() + 1;
    other_day.erase("faults");
    header = header_with_baseline(other_day.dump());
  }
  if (released.value("profile", "prejob") == "nightly") {
    header.settings = {.profile = Profile::nightly, .deadline = Seconds{1800}};
  }
  if (released.contains("expect_gbps")) {
    header.thresholds.expected_rate = Gbps{released.at("expect_gbps").get<double>()};
  }
  // A fault that is set to begin or end at some time was timed against flows of the full duration.
  header.settings.fixed_duration = released.at("scenario").dump().find(R"("at")") != std::string::npos;
  return header;
}

/// "severity code scope direction [links] [hosts] part".
std::string as_released_line(Finding finding) {
  std::ranges::sort(finding.links);
  std::ranges::sort(finding.hosts);
  return fmt::format("{} {} {} {} [{}] [{}] {}", name_of(finding.severity), name_of(finding.code),
                     name_of(finding.scope), finding.direction ? name_of(*finding.direction) : "-",
                     fmt::join(finding.links, " "), fmt::join(finding.hosts, " "), finding.part.value_or("-"));
}

TEST(ReleasedAnswers, WhatWasRightStaysRight) {
  const std::string text = read_text(source_path("tests/cases/released_answers.jsonl"), mebibyte);
  std::size_t replayed = 0;
  for (const std::string_view line : split(trim(text), '\n')) {
    const auto released = nlohmann::json::parse(line);
    const auto name = released.at("name").get<std::string>();
    const std::string scenario = released.at("scenario").dump();
    const RunResult result = judge_scenario(scenario, header_of_released_case(released));
    Names findings;
    for (const Finding& finding : result.findings) {
      if (!is_congestion_note(finding) || name.starts_with("congestion")) {
        findings.push_back(as_released_line(finding));
      }
    }
    std::ranges::sort(findings);
    EXPECT_EQ(findings, released.at("findings").get<Names>()) << name << " " << scenario;
    EXPECT_EQ(name_of(result.verdict), released.at("verdict").get<std::string>()) << name << " " << scenario;
    ++replayed;
  }
  EXPECT_GT(replayed, 140U);
}

}  // namespace
}  // namespace fabric_probe
