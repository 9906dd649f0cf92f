#include "diagnosis/pair_tests.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>

#include "diagnosis/diagnose.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

Verdict graver_verdict(Verdict a, Verdict b) {
  constexpr std::array rising{Verdict::healthy, Verdict::suspect, Verdict::incomplete, Verdict::fault};
  return std::ranges::find(rising, a) < std::ranges::find(rising, b) ? b : a;
}

/// The test with the most to show: by its verdict, then by the links that it blames, then by the data that it moved.
std::size_t test_to_show(const std::vector<RunResult>& results) {
  const auto weight = [](const RunResult& result) {
    std::size_t blamed = 0;
    double gbps = 0;
    for (const LinkResult& link : result.links) {
      blamed += link.status >= LinkStatus::suspect ? 1 : 0;
      gbps += link.tx.value_or(Gbps{0}).value + link.rx.value_or(Gbps{0}).value;
    }
    return std::tuple(result.verdict != Verdict::healthy, blamed, gbps);
  };
  return static_cast<std::size_t>(std::ranges::max_element(results, {}, weight) - results.begin());
}

std::vector<LinkResult> links_of_all_tests(const std::vector<RunResult>& results, std::size_t shown) {
  std::map<std::string, LinkResult> by_id;
  for (const LinkResult& link : results[shown].links) {
    by_id.emplace(link.id, link);
  }
  for (const RunResult& result : results) {
    for (const LinkResult& link : result.links) {
      const LinkResult unmeasured{.id = link.id, .host = link.host, .rail = link.rail, .switch_port = link.switch_port};
      LinkStatus& status = by_id.try_emplace(link.id, unmeasured).first->second.status;
      if (link.status != LinkStatus::untested) {
        status = status == LinkStatus::untested ? link.status : std::max(status, link.status);
      }
    }
  }
  std::vector<LinkResult> links;
  for (auto& [id, link] : by_id) {
    links.push_back(std::move(link));
  }
  std::ranges::stable_sort(links, natural_less, &LinkResult::id);
  return links;
}

/// The same finding against the same place, from a later test, becomes evidence of the first.
std::vector<Finding> findings_of_all_tests(const PairResults& pairs, const std::vector<RunResult>& results) {
  const auto subject_of = [](const Finding& finding) {
    return std::tuple(finding.code, finding.scope, finding.severity, finding.direction, finding.links, finding.hosts,
                      finding.part, finding.candidates);
  };
  std::vector<Finding> findings;
  std::map<decltype(subject_of(Finding{})), std::size_t> earlier;
  for (std::size_t test = 0; test < results.size(); ++test) {
    const std::string& name = pairs.tests[test].name;
    const std::size_t first_of_test = findings.size();
    for (const Finding& finding : results[test].findings) {
      const bool has_place = !finding.links.empty() || !finding.hosts.empty() || finding.part;
      const std::size_t first = earlier.try_emplace(subject_of(finding), findings.size()).first->second;
      if (has_place && first < first_of_test) {
        findings[first].evidence.push_back(fmt::format("Also in {}: {}", name, finding.summary));
      } else {
        findings.push_back(finding);
        findings.back().summary.insert(0, name.empty() ? "" : fmt::format("In {}: ", name));
      }
    }
  }
  std::ranges::stable_sort(findings, std::greater{}, &Finding::severity);
  return findings;
}

/// A gap that every test has is given once, without their names.
std::vector<Gap> gaps_of_all_tests(const PairResults& pairs, const std::vector<RunResult>& results) {
  std::vector<Gap> gaps;
  std::vector<std::vector<std::string>> tests_with_gap;
  std::map<std::pair<std::string, std::string>, std::size_t> places;
  for (std::size_t test = 0; test < results.size(); ++test) {
    for (const Gap& gap : results[test].not_covered) {
      const auto [place, is_new] = places.try_emplace({gap.what, gap.why}, gaps.size());
      if (is_new) {
        gaps.push_back(gap);
        tests_with_gap.emplace_back();
      }
      tests_with_gap[place->second].push_back(pairs.tests[test].name);
    }
  }
  for (std::size_t index = 0; index < gaps.size(); ++index) {
    if (const auto& tests = tests_with_gap[index]; tests.size() < results.size()) {
      gaps[index].what += tests.size() == 1 ? ", in " + tests.front() : ", in " + count_of(tests.size(), "test");
    }
  }
  gaps.insert(gaps.end(), pairs.not_covered.begin(), pairs.not_covered.end());
  return gaps;
}

}  // namespace

PairsVerdict diagnose_pairs(const PairResults& pairs) {
  std::vector<RunResult> results;
  for (const PairTest& test : pairs.tests) {
    results.push_back(diagnose(test.record));
  }
  const std::size_t shown = test_to_show(results);
  RunResult joined = results[shown];
  joined.links = links_of_all_tests(results, shown);
  joined.node_count = joined.links.size();
  joined.findings = findings_of_all_tests(pairs, results);
  joined.not_covered = gaps_of_all_tests(pairs, results);
  if (results.size() > 1) {
    joined.not_covered.push_back({fmt::format("the rates of {}", count_of(results.size() - 1, "other test")),
                                  "every test is judged, but the rates shown are those of " + pairs.tests[shown].name});
  }
  for (const RunResult& result : results) {
    joined.verdict = graver_verdict(joined.verdict, result.verdict);
  }
  if (std::ranges::any_of(pairs.not_covered, &Gap::expected)) {
    joined.verdict = graver_verdict(joined.verdict, Verdict::incomplete);
  }
  return {std::move(joined), shown};
}

}  // namespace fabric_probe
