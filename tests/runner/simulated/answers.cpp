#include "tests/runner/simulated/answers.hpp"

#include <algorithm>
#include <stdexcept>

namespace fabric_probe {
namespace {

std::string words_of(const Finding& finding) {
  std::string words = finding.part.value_or("") + "\n" + finding.summary + "\n" + finding.next_step;
  for (const std::string& line : finding.evidence) {
    words += "\n" + line;
  }
  return words;
}

/// What is wrong with the finding, or nothing.
std::string departure_from(const Answer& answer, const Finding& finding) {
  const auto differs = [](const auto& wanted, const auto& found) { return wanted && *wanted != found; };
  const auto other_names = [](const std::optional<Names>& wanted, const Names& found) {
    return wanted && !std::ranges::is_permutation(*wanted, found);
  };
  for (const auto& [wrong, field] : std::initializer_list<std::pair<bool, const char*>>{
           {finding.code != answer.code, "code"},
           {differs(answer.scope, finding.scope), "scope"},
           {differs(answer.severity, finding.severity), "severity"},
           {other_names(answer.links, finding.links), "links"},
           {other_names(answer.hosts, finding.hosts), "hosts"},
           {differs(answer.direction, finding.direction), "direction"},
           {differs(answer.part, finding.part), "part"},
           {differs(answer.cause_class, finding.cause_class), "class"},
           {finding.evidence.empty() || finding.next_step.empty(), "evidence or next step (empty)"},
       }) {
    if (wrong) {
      return std::string("wrong ") + field;
    }
  }
  for (const std::string& text : answer.mentions) {
    if (words_of(finding).find(text) == std::string::npos) {
      return "no mention of '" + text + "' in:\n" + words_of(finding);
    }
  }
  return {};
}

Verdict verdict_for(Severity severity) {
  return severity == Severity::fault  ? Verdict::fault
         : severity == Severity::note ? Verdict::healthy
                                      : Verdict::suspect;
}

}  // namespace

std::string small_cluster(const std::string& faults, const std::string& fields) {
  return R"({"nodes": 12, "rails": 4, "nodes_per_leaf": 4, )" + fields + (fields.empty() ? "" : ", ") +
         R"("faults": [)" + faults + "]}";
}

std::string on_bad_link(const std::string& kind, const std::string& fields) {
  return R"({"kind": ")" + kind + R"(", "link": ")" + bad_link + (fields.empty() ? "\"" : "\", ") + fields + "}";
}

RunResult judge_scenario(const std::string& scenario_json, const RunHeader& header) {
  return simulate_run(scenario_json, header).result;
}

Answer link_answer(FindingCode code, std::optional<Direction> direction) {
  return {.code = code, .scope = Scope::link, .links = Names{bad_link}, .hosts = Names{"n5"}, .direction = direction};
}

Answer wide_answer(FindingCode code, Scope scope, std::optional<std::string> part) {
  return {.code = code, .scope = scope, .links = Names{}, .hosts = Names{}, .part = std::move(part)};
}

testing::AssertionResult only_finding_is(const RunResult& result, const Answer& answer) {
  const auto failure = [&](const std::string& why) {
    return testing::AssertionFailure() << why << "; " << describe_findings(result);
  };
  std::vector<Finding> findings = result.findings;
  if (answer.code != FindingCode::congested) {
    std::erase_if(findings, is_congestion_note);
  }
  if (findings.size() != 1) {
    return failure("not exactly one finding");
  }
  const Finding& finding = findings.front();
  if (const std::string why = departure_from(answer, finding); !why.empty()) {
    return failure(why);
  }
  if (result.verdict != answer.verdict.value_or(verdict_for(finding.severity))) {
    return failure("wrong verdict");
  }
  for (const LinkResult& link : result.links) {
    const bool named = std::ranges::count(finding.links, link.id) > 0 ||
                       (finding.scope == Scope::node && std::ranges::count(finding.hosts, link.host) > 0);
    const bool truly_down = link.status == LinkStatus::down && answer.code == FindingCode::down;
    if (link.status >= LinkStatus::suspect && !named && !truly_down) {
      return failure(link.id + " is " + std::string(name_of(link.status)));
    }
  }
  return testing::AssertionSuccess();
}

testing::AssertionResult is_healthy(const RunResult& result) {
  const bool blames_a_link = links_with(result, LinkStatus::suspect) + links_with(result, LinkStatus::degraded) > 0;
  if (result.verdict != Verdict::healthy || blames_a_link) {
    return testing::AssertionFailure() << describe_findings(result);
  }
  return testing::AssertionSuccess();
}

const LinkResult& link_named(const RunResult& result, const std::string& id) {
  const auto found = std::ranges::find(result.links, id, &LinkResult::id);
  if (found == result.links.end()) {
    throw std::out_of_range("the result has no link " + id);
  }
  return *found;
}

std::size_t links_with(const RunResult& result, LinkStatus status) {
  return static_cast<std::size_t>(std::ranges::count(result.links, status, &LinkResult::status));
}

}  // namespace fabric_probe
