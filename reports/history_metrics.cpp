#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <ostream>

#include "reports/history.hpp"
#include "reports/prometheus.hpp"

namespace fabric_probe {
namespace {

using FleetSeries = std::map<std::string, std::int64_t>;  // by its own labels

std::int64_t unix_seconds(UtcTime time) {
  return std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count();
}

void write_fleet_gauge(std::ostream& out, const History& history, std::string_view name, std::string_view help,
                       const FleetSeries& series) {
  if (!series.empty()) {
    out << fmt::format("# HELP fabric_probe_{0} {1}\n# TYPE fabric_probe_{0} gauge\n", name, help);
  }
  for (const auto& [labels, value] : series) {
    out << fmt::format("fabric_probe_{}{{source=\"{}\",profile=\"history\"{}}} {}\n", name,
                       name_of(history.result.source), labels, value);
  }
}

/// Only what stays the same from one sighting to the next: a new label would end the alert and start another.
std::vector<std::string> labels_of_open_fault(const Finding& finding) {
  const std::string code = metric_label("code", name_of(finding.code));
  std::vector<std::string> labels;
  for (const std::string& link : finding.links) {
    labels.push_back(code + metric_label("host", link.substr(0, link.find(':'))) + metric_label("link", link));
  }
  for (std::size_t at = 0; finding.links.empty() && at < finding.hosts.size(); ++at) {
    labels.push_back(code + metric_label("host", finding.hosts[at]));
  }
  if (labels.empty()) {
    labels.push_back(code + metric_label("part", finding.part.value_or(std::string(name_of(finding.scope)))));
  }
  return labels;
}

/// A part that was never tested counts as tested in 1970, so that a rule on its age holds for it too.
FleetSeries last_tests_of(const History& history, std::string_view label, const std::vector<PartAge>& parts) {
  FleetSeries series;
  for (std::size_t at = 0; at < std::min(parts.size(), most_links_with_series); ++at) {
    const auto& run = parts[at].last_tested;
    series.emplace(metric_label(label, parts[at].name), run ? unix_seconds(history.runs[*run].started) : 0);
  }
  return series;
}

}  // namespace

void write_history_metrics(std::ostream& out, const History& history) {
  write_metrics(out, history.result, std::nullopt);
  FleetSeries open;
  FleetSeries since;
  for (const FleetFault& fault : history.open_faults) {
    for (const std::string& labels : labels_of_open_fault(fault.finding)) {
      open.emplace(labels, 1);
      since.emplace(labels, unix_seconds(history.runs[fault.first_seen].started));
    }
  }
  std::vector<PartAge> links;
  for (const LinkHistory& link : history.links) {
    if (!link.replaced) {
      links.push_back({link.id, link.last_tested});
    }
  }
  std::ranges::stable_sort(links, {}, &PartAge::last_tested);
  const auto gauge = [&](std::string_view name, std::string_view help, const FleetSeries& series) {
    write_fleet_gauge(out, history, name, help, series);
  };
  gauge("history_timestamp_seconds", "When this state of the fleet was worked out.", {{"", unix_seconds(history.now)}});
  gauge("open_faults", "Confirmed faults that no later test has cleared.", {{"", std::ssize(history.open_faults)}});
  gauge("open_fault", "1 for each place with a confirmed fault that no later test has cleared.", open);
  gauge("open_fault_first_seen_timestamp_seconds", "When the run began that first confirmed it.", since);
  gauge("node_last_tested_timestamp_seconds", "When all active links of the node were last tested; 0 for never.",
        last_tests_of(history, "host", history.nodes));
  gauge("link_last_tested_timestamp_seconds", "When the link was last tested; 0 for never.",
        last_tests_of(history, "link", links));
  gauge("switch_last_tested_timestamp_seconds", "When a cable of the switch was last tested; 0 for never.",
        last_tests_of(history, "switch", history.switches));
  gauge("switch_link_last_tested_timestamp_seconds", "When the cable between switches was last tested; 0 for never.",
        last_tests_of(history, "switch_link", history.switch_links));
}

}  // namespace fabric_probe
