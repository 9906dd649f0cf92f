#include "tests/bench/accuracy_score.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "support/input.hpp"
#include "support/text.hpp"
#include "tests/runner/simulated/simulated_run.hpp"

namespace fabric_probe::bench {
namespace {

/// The simulator's names say where a link is: "n7:mlx5_3:1".
struct LinkPlace {
  int node = 0;
  int rail = 0;
};

int node_named(const std::string& host) {
  return std::stoi(host.substr(1));
}

LinkPlace link_named(const std::string& id) {
  return {node_named(id), std::stoi(id.substr(id.find('_') + 1))};
}

bool names_parts(const Finding& finding, const Label& label) {
  if (label.parts.size() == 1) {
    return finding.part == label.parts.front();
  }
  const std::string part = finding.part.value_or("");
  return std::ranges::all_of(label.parts,
                             [&](const std::string& name) { return std::ranges::count(split(part, ' '), name) > 0; });
}

bool matches(const Finding& finding, const Label& label) {
  if (std::ranges::count(label.codes, finding.code) == 0 ||
      finding.severity < std::min(label.least, Severity::suspect) ||
      (!label.scopes.empty() && std::ranges::count(label.scopes, finding.scope) == 0) || !names_parts(finding, label) ||
      (label.direction && finding.direction != label.direction)) {
    return false;
  }
  if (!label.links.empty()) {
    return std::ranges::is_permutation(finding.links, label.links);
  }
  return label.place.node ? finding.hosts == std::vector{sim::host_name(*label.place.node)} : finding.hosts.empty();
}

/// A switch that no map names is known only by its links: none of them may read `ok`.
bool marks_its_links(const RunResult& result, const Seating& seating, const Label& label) {
  if (!label.place.leaf || !label.parts.empty() || label.scopes.size() != 1) {
    return true;
  }
  return std::ranges::all_of(result.links, [&](const LinkResult& link) {
    const LinkPlace place = link_named(link.id);
    return !seating.holds(label.place, place.node, place.rail) || link.status != LinkStatus::ok;
  });
}

bool names_healthy_host(const Case& labelled, const Seating& seating, const Finding& finding) {
  const auto healthy = [&](int node, std::optional<int> rail, const std::string& name) {
    // Behind a host that is alone on its leaf, flows cannot tell the cable from the leaf and its uplinks.
    const bool alone = seating.nodes_on(seating.leaf_of(node)) == 1;
    if (alone && !labelled.labels.empty() && finding.scope == Scope::path && !finding.candidates.empty()) {
      return false;
    }
    return std::ranges::none_of(labelled.labels, [&](const Label& label) {
      const bool in_a_host = label.place.node == node && (!rail || label.place.rail.value_or(*rail) == *rail);
      const bool among_its_links = std::ranges::any_of(
          label.links, [&](const std::string& link) { return rail ? link == name : link_named(link).node == node; });
      const bool under_a_small_leaf = !labelled.separable && label.place.leaf == seating.leaf_of(node);
      return in_a_host || among_its_links || under_a_small_leaf;
    });
  };
  return std::ranges::any_of(finding.links,
                             [&](const std::string& id) { return healthy(node_named(id), link_named(id).rail, id); }) ||
         std::ranges::any_of(finding.hosts,
                             [&](const std::string& host) { return healthy(node_named(host), std::nullopt, host); });
}

void grade_findings(const Case& labelled, const Seating& seating, const RunResult& result, Grade& grade) {
  std::vector<Finding> unmatched = result.findings;
  for (const Label& label : labelled.labels) {
    const auto right = std::ranges::find_if(unmatched, [&](const Finding& each) { return matches(each, label); });
    if (right != unmatched.end() && marks_its_links(result, seating, label)) {
      ++grade.located;
      grade.confirmed += right->severity >= label.least ? 1 : 0;
      unmatched.erase(right);
    }
  }
  std::erase_if(unmatched, is_congestion_note);
  grade.other_faults = std::ranges::count(unmatched, Severity::fault, &Finding::severity);
  grade.other_suspects = std::ranges::count(unmatched, Severity::suspect, &Finding::severity);
  grade.other_notes = std::ranges::count(unmatched, Severity::note, &Finding::severity);
  for (const Finding& finding : unmatched) {
    if (names_healthy_host(labelled, seating, finding)) {
      grade.worst_on_healthy_host = std::max(grade.worst_on_healthy_host, finding.severity);
    }
  }
  grade.noticed = result.verdict != Verdict::healthy || grade.located > 0;
}

Reach reach_of(const Label& label, const Sensitivity& stated) {
  const auto size = label.slow_share ? label.slow_share : label.loss_per_packet;
  const bool of_a_gpu = label.scopes == std::vector{Scope::gpu_path};
  const auto least = !label.slow_share ? stated.loss_per_packet : of_a_gpu ? stated.gpu_slow_share : stated.slow_share;
  if (!label.is_steady) {
    return Reach::below;
  }
  if (!size) {
    return Reach::above;
  }
  return !least ? Reach::unstated : *size >= *least ? Reach::above : Reach::below;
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

std::vector<RuleGrade> grade_rules(const Case& labelled, const Seating& seating, const RunRecord& record) {
  const auto touches_the_fault = [&](const FlowSample* flow) {
    return !labelled.labels.empty() &&
           std::ranges::any_of(std::array{flow->plan.sender.link, flow->plan.receiver.link}, [&](LinkIndex link) {
             return seating.holds(labelled.labels.front().place, static_cast<int>(record.links[link].node),
                                  record.links[link].position_rail);
           });
  };
  std::vector<RuleGrade> grades;
  for (const auto& flagged : flagged_by_rules(record)) {
    grades.push_back({!flagged.empty(), std::ranges::any_of(flagged, touches_the_fault)});
  }
  return grades;
}

bool is_right(const Case& labelled, const Grade& grade) {
  if (labelled.between_switches || grade.reach == Reach::below) {
    return !grade.blames_healthy_host();
  }
  if (labelled.labels.empty()) {
    return !grade.noticed;
  }
  return labelled.separable ? grade.exact() : grade.noticed && !grade.blames_healthy_host();
}

std::string describe_miss(const Case& labelled, const RunResult& result) {
  std::string options = fmt::format("--profile {}", name_of(labelled.profile));
  options += labelled.expects_rate ? fmt::format(" --expect-gbps {}", labelled.layout.link_rate.value) : "";
  options += labelled.with_baseline ? ", with a baseline from the next seed without the fault" : "";
  options += labelled.separable ? "" : ", inseparable";
  return fmt::format("{}\n{}; {}\n", labelled.scenario(), options, describe_findings(result));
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
    header.thresholds.expected_rate = labelled.layout.link_rate;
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

Grade run_and_grade(const Case& labelled) {
  const JudgedRun run = simulate_run(labelled.scenario(), header_for(labelled));
  const Seating seating(labelled.layout);
  Grade grade{.separable = labelled.separable,
              .has_map = labelled.layout.fabric_map,
              .scattered = labelled.layout.scattered,
              .stated = run.result.sensitivity,
              .links = run.record.links.size(),
              .faults = labelled.labels.size(),
              .incomplete = run.result.verdict == Verdict::incomplete};
  if (labelled.labels.size() == 1) {
    grade.reach = reach_of(labelled.labels.front(), grade.stated);
  }
  grade_findings(labelled, seating, run.result, grade);
  if (!flows_collide(labelled.layout)) {
    grade.rules = grade_rules(labelled, seating, run.record);
  }
  if (!is_right(labelled, grade)) {
    grade.miss = describe_miss(labelled, run.result);
  }
  return grade;
}

}  // namespace fabric_probe::bench
