#include "tests/bench/accuracy_score.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/input.hpp"
#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe::bench {
namespace {

bool names_cause(const Finding& finding, const Label& label) {
  return std::ranges::count(label.codes, finding.code) > 0 && finding.severity >= label.least;
}

bool names_place(const Finding& finding, const Label& label) {
  if ((!label.scopes.empty() && std::ranges::count(label.scopes, finding.scope) == 0) ||
      (label.part && finding.part != label.part) || (label.direction && finding.direction != label.direction)) {
    return false;
  }
  if (!label.links.empty()) {
    return std::ranges::is_permutation(finding.links, label.links);
  }
  return label.place.node ? finding.hosts == std::vector{sim::host_name(*label.place.node)} : finding.hosts.empty();
}

void score_findings(const Case& labelled, const RunResult& result, Score& score) {
  const bool about_congestion = std::ranges::any_of(
      labelled.labels, [](const Label& label) { return label.codes.front() == FindingCode::congested; });
  std::vector<Finding> findings = result.findings;
  std::erase_if(findings, [&](const Finding& finding) { return !about_congestion && is_congestion_note(finding); });
  for (const Label& label : labelled.labels) {
    const auto right = std::ranges::find_if(
        findings, [&](const Finding& finding) { return names_cause(finding, label) && names_place(finding, label); });
    const bool recalled =
        std::ranges::any_of(findings, [&](const Finding& finding) { return names_cause(finding, label); });
    score.recall.count(recalled);
    score.found.count(right != findings.end());
    if (recalled) {
      score.localisation.count(right != findings.end());
    }
    if (right != findings.end()) {
      score.confirmed.count(right->severity == Severity::fault);
    }
  }
  score.precision = {score.found.part, findings.size()};
  score.exact.count(score.found.at_least(1) && findings.size() == labelled.labels.size());
  score.faults_reported = std::ranges::count(findings, Severity::fault, &Finding::severity);
  score.suspects_reported = std::ranges::count(findings, Severity::suspect, &Finding::severity);
}

/// A flow that failed counts as 0, as it would in those tools' tables.
double sample_gbps(const FlowSample& flow) {
  return flow.measured.throughput ? flow.measured.throughput->rate.value : 0;
}

/// Host-memory and GPU-memory samples are each compared with their own kind.
std::array<std::vector<const FlowSample*>, 2> flagged_by_rules(const RunRecord& record) {
  std::array<std::vector<const FlowSample*>, 2> flagged;
  for (const bool gpu : {false, true}) {
    std::vector<const FlowSample*> samples;
    for (const FlowSample& flow : record.flows) {
      if (flow.plan.purpose == FlowPurpose::survey && flow.plan.uses_gpu() == gpu) {
        samples.push_back(&flow);
      }
    }
    if (samples.empty()) {
      continue;
    }
    const auto rate = [](const FlowSample* flow) { return sample_gbps(*flow); };
    const auto middle = samples.begin() + std::ssize(samples) / 2;
    std::ranges::nth_element(samples, middle, {}, rate);
    const double median = rate(*middle);
    const double best = rate(std::ranges::max(samples, {}, rate));
    for (const FlowSample* flow : samples) {
      if (rate(flow) < 0.93 * best) {
        flagged[0].push_back(flow);
      }
      if (std::abs(rate(flow) - median) > 0.3 * median) {
        flagged[1].push_back(flow);
      }
    }
  }
  return flagged;
}

void score_rules(const Case& labelled, const RunRecord& record, Score& score) {
  const auto touches = [&](const FlowSample* flow, const Label& label) {
    return std::ranges::any_of(std::array{flow->plan.sender.link, flow->plan.receiver.link}, [&](LinkIndex link) {
      return labelled.layout.holds(label.place, static_cast<int>(record.links[link].node),
                                   record.links[link].position_rail);
    });
  };
  const auto flagged = flagged_by_rules(record);
  for (std::size_t rule = 0; rule < flagged.size(); ++rule) {
    for (const FlowSample* flow : flagged[rule]) {
      score.rules[rule].precision.count(
          std::ranges::any_of(labelled.labels, [&](const Label& label) { return touches(flow, label); }));
    }
    for (const Label& label : labelled.labels) {
      // Those tools would have tried a port that we knew to be down, and failed.
      const bool unprobed =
          std::ranges::none_of(record.flows, [&](const FlowSample& flow) { return touches(&flow, label); });
      score.rules[rule].recall.count(
          unprobed || std::ranges::any_of(flagged[rule], [&](const FlowSample* flow) { return touches(flow, label); }));
    }
    score.rules[rule].alarms.count(!flagged[rule].empty());
  }
}

/// Where the healthy run is refused, the case goes on without a baseline, and so counts against us.
RunHeader header_for(const Case& labelled) {
  RunHeader header;
  try {
    header = labelled.with_baseline ? header_with_baseline(labelled.healthy_scenario()) : header;
  } catch (const InputError& refusal) {
    fmt::print(stderr, "no baseline: {}\n", refusal.what());
  }
  if (labelled.profile == Profile::nightly) {
    header.settings = {.profile = Profile::nightly, .deadline = Seconds{1800}, .flow_duration = Seconds{1}};
  }
  if (labelled.expects_rate) {
    header.thresholds.expected_rate = Gbps{static_cast<double>(labelled.layout.link_gbps)};
  }
  return header;
}

}  // namespace

std::string Ratio::text() const {
  if (whole == 0) {
    return "-";
  }
  const std::size_t per_mille = 1000 * part / whole;
  return fmt::format("{}.{}%", per_mille / 10, per_mille % 10);
}

void Score::add(const Score& other) {
  for (const auto ratio :
       {&Score::precision, &Score::recall, &Score::localisation, &Score::found, &Score::exact, &Score::confirmed}) {
    (this->*ratio).add(other.*ratio);
  }
  for (std::size_t rule = 0; rule < rules.size(); ++rule) {
    for (const auto ratio : {&RuleScore::precision, &RuleScore::recall, &RuleScore::alarms}) {
      (rules[rule].*ratio).add(other.rules[rule].*ratio);
    }
  }
  for (const auto count : {&Score::links, &Score::faults_reported, &Score::suspects_reported, &Score::incomplete_runs,
                           &Score::inseparable_runs}) {
    this->*count += other.*count;
  }
  misses += other.misses;
}

Score run_and_score(const Case& labelled) {
  if (!labelled.separable) {
    return {.inseparable_runs = 1};
  }
  const JudgedRun run = simulate_run(labelled.scenario(), header_for(labelled));
  Score score{.links = run.record.links.size(), .incomplete_runs = run.result.verdict == Verdict::incomplete ? 1U : 0U};
  score_findings(labelled, run.result, score);
  if (!labelled.layout.flows_collide()) {
    score_rules(labelled, run.record, score);
  }
  if (score.exact.part == 0) {
    score.misses = fmt::format("{}\nprofile {}{}{}; {}\n", labelled.scenario(), name_of(labelled.profile),
                               labelled.with_baseline ? ", with a baseline" : "",
                               labelled.expects_rate ? ", with --expect-gbps" : "", describe_findings(run.result));
  }
  return score;
}

}  // namespace fabric_probe::bench
