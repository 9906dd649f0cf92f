#include "reports/prometheus.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <ostream>
#include <set>

#include "record/pairs_csv.hpp"
#include "reports/columns.hpp"
#include "reports/switch_link_table.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr double bytes_per_gigabit = 1e9 / 8;
constexpr double seconds_per_micro = 1e-6;

struct LinkMetric {
  std::string_view name;
  std::string_view help;
  const FigureColumn* column;
  double to_base_unit;
};

constexpr auto link_metrics = std::to_array<LinkMetric>({
    {"link_transmit_bytes_per_second", "RDMA write rate from host memory.", &columns::tx, bytes_per_gigabit},
    {"link_receive_bytes_per_second", "RDMA write rate into host memory.", &columns::rx, bytes_per_gigabit},
    {"link_gpu_transmit_bytes_per_second", "RDMA write rate from the link's worst GPU.", &columns::gpu_tx,
     bytes_per_gigabit},
    {"link_gpu_receive_bytes_per_second", "RDMA write rate into the link's worst GPU.", &columns::gpu_rx,
     bytes_per_gigabit},
    {"link_loopback_bytes_per_second", "Rate through the adapter and no cable.", &columns::loopback, bytes_per_gigabit},
    {"link_median_latency_seconds", "Median of half a round trip.", &columns::latency_p50, seconds_per_micro},
    {"link_tail_latency_seconds", "99th percentile of half a round trip.", &columns::latency_p99, seconds_per_micro},
    {"link_retries_per_second", "Resends by the link.", &columns::retries, 1},
    {"link_bit_error_bound_ratio", "95% upper bound on uncorrected errors per bit, where a soak saw none.",
     &columns::bit_error_bound, 1},
});

class GaugeWriter {
 public:
  GaugeWriter(std::ostream& out, std::string common_labels) : out_(out), common_labels_(std::move(common_labels)) {}

  /// Its heading is written with its first sample.
  void start(std::string_view name, std::string_view help) {
    heading_ = fmt::format("# HELP fabric_probe_{0} {1}\n# TYPE fabric_probe_{0} gauge\n", name, help);
    line_start_ = fmt::format("fabric_probe_{}{{{}", name, common_labels_);
  }

  void sample(std::string_view labels, std::optional<double> value, double to_base_unit = 1) {
    if (value && std::isfinite(*value)) {
      out_ << fmt::format("{}{}{}}} {:.10g}\n", heading_, line_start_, labels, *value * to_base_unit);
      heading_.clear();
    }
  }

  void count(std::string_view labels, std::size_t value) { sample(labels, static_cast<double>(value)); }

 private:
  std::ostream& out_;
  std::string common_labels_;
  std::string heading_;
  std::string line_start_;
};

/// A sample for each value of the enum, so that a series does not vanish when its count is 0.
template <SpelledEnum Enum, typename Count>
void write_gauge_by(GaugeWriter& gauges, std::string_view label, Count count) {
  for (std::size_t index = 0; index < spellings(Enum{}).size(); ++index) {
    const auto value = static_cast<Enum>(index);
    gauges.count(metric_label(label, name_of(value)), count(value));
  }
}

void write_run_gauges(GaugeWriter& gauges, const RunResult& result) {
  gauges.start("verdict", "1 for the verdict of the last run, 0 for the others.");
  write_gauge_by<Verdict>(gauges, "verdict", [&](Verdict verdict) { return verdict == result.verdict ? 1 : 0; });
  if (result.started) {
    gauges.start("last_run_timestamp_seconds", "When the last run began.");
    gauges.sample("", std::floor(Seconds(result.started->time_since_epoch()).count()));
  }
  if (result.elapsed) {
    gauges.start("run_duration_seconds", "How long the last run took.");
    gauges.sample("", result.elapsed->count());
  }
  gauges.start("loaded_rate_ratio", "Rate between healthy links with all rails loaded, over their rate in isolation.");
  gauges.sample("", result.loaded_share);
  gauges.start("links", "Links by status.");
  write_gauge_by<LinkStatus>(gauges, "status", [&](LinkStatus status) {
    return std::ranges::count(result.links, status, &LinkResult::status);
  });
  gauges.start("findings", "Findings by severity.");
  write_gauge_by<Severity>(gauges, "severity", [&](Severity severity) {
    return std::ranges::count(result.findings, severity, &Finding::severity);
  });
}

void write_reach_gauges(GaugeWriter& gauges, const RunResult& result) {
  gauges.start("sensitivity_slow_ratio", "The least slowdown of a typical link that the run would have found.");
  gauges.sample("", result.sensitivity.slow_share);
  gauges.start("sensitivity_loss_ratio", "The least loss per packet on a typical link that the run would have found.");
  gauges.sample("", result.sensitivity.loss_per_packet);
  if (const auto& coverage = result.coverage) {
    gauges.start("pairs_tested", "Pairs of links that a flow ran between.");
    gauges.count("", coverage->pairs_tested);
    gauges.start("pairs_possible", "Pairs of links that share a rail.");
    gauges.count("", coverage->pairs_possible);
    gauges.start("switch_links_tested", "Known cables between switches that a flow crossed.");
    gauges.count("", coverage->switch_links_tested);
    gauges.start("switch_links_known", "Known cables between switches.");
    gauges.count("", coverage->switch_links_known);
  }
}

void write_candidate_gauges(GaugeWriter& gauges, const RunResult& result) {
  std::map<std::string, std::size_t> counts;
  for (const Finding& finding : result.findings) {
    const std::string what =
        metric_label("severity", name_of(finding.severity)) + metric_label("code", name_of(finding.code));
    for (std::size_t index = 0; index < finding.candidates.size() && counts.size() < most_links_with_series; ++index) {
      ++counts[what + metric_label("candidate", finding.candidates[index])];
    }
  }
  gauges.start("finding_candidate", "Findings of this kind that may lie in this part, or in another candidate.");
  for (const auto& [labels, count] : counts) {
    gauges.count(labels, count);
  }
}

/// A finding that names several places gets a series for each, so that an alert can be routed by link or host.
void write_finding_gauges(GaugeWriter& gauges, const RunResult& result) {
  std::map<std::string, std::size_t> counts;
  for (const Finding& finding : result.findings) {
    const std::string what =
        metric_label("severity", name_of(finding.severity)) + metric_label("code", name_of(finding.code)) +
        metric_label("scope", name_of(finding.scope)) + metric_label("class", name_of(finding.cause_class)) +
        metric_label("direction", finding.direction ? name_of(*finding.direction) : "") +
        metric_label("part", finding.part.value_or(""));
    const bool by_link = !finding.links.empty() && (finding.scope != Scope::node || finding.hosts.empty());
    const std::string only_host = by_link && finding.hosts.size() == 1 ? metric_label("host", finding.hosts[0]) : "";
    const auto& places = by_link ? finding.links : finding.hosts;
    if (places.empty()) {
      ++counts[what];
    }
    for (std::size_t index = 0; index < places.size() && counts.size() < most_links_with_series; ++index) {
      ++counts[fmt::format("{}{}{}", what, only_host, metric_label(by_link ? "link" : "host", places[index]))];
    }
  }
  gauges.start("finding", "Findings of this kind at this place.");
  for (const auto& [labels, count] : counts) {
    gauges.count(labels, count);
  }
}

void write_rail_gauges(GaugeWriter& gauges, const RunResult& result) {
  std::map<int, std::optional<double>> slowest;
  for (const LinkResult& link : result.links) {
    if (link.rail) {
      auto& rate = slowest[*link.rail];
      for (const FigureColumn* column : {&columns::tx, &columns::rx}) {
        rate = worse_figure(FigureKind::rate, rate, column->read(link));
      }
    }
  }
  gauges.start("rail_slowest_bytes_per_second", "The lowest rate of any link of the rail, in either direction.");
  for (const auto& [rail, rate] : slowest) {
    gauges.sample(metric_label("rail", std::to_string(rail)), rate, bytes_per_gigabit);
  }
}

/// By their labels. Of two links with one name the first stands, since a repeated series spoils the whole file.
std::map<std::string, const LinkResult*> links_with_series(const RunResult& result) {
  std::vector<const LinkResult*> chosen;
  for (const LinkResult& link : result.links) {
    if (result.links.size() <= most_links_with_series || link.status != LinkStatus::ok || link.retries_per_s > 0) {
      chosen.push_back(&link);
    }
  }
  std::ranges::stable_sort(chosen, std::greater{}, [](const LinkResult* link) {
    return std::pair(link->status, link->retries_per_s.value_or(0));
  });
  chosen.resize(std::min(chosen.size(), most_links_with_series));
  std::map<std::string, const LinkResult*> labelled;
  for (const LinkResult* link : chosen) {
    labelled.emplace(metric_label("host", link->host) + metric_label("link", link->id) +
                         metric_label("rail", link->rail ? std::to_string(*link->rail) : ""),
                     link);
  }
  return labelled;
}

void write_link_gauges(GaugeWriter& gauges, const RunResult& result) {
  const auto links = links_with_series(result);
  gauges.start("links_without_series", "Links left out of the per-link metrics, to bound their number.");
  gauges.count("", result.links.size() - links.size());
  gauges.start("link_status", "1, with the link's status and switch port as labels.");
  for (const auto& [labels, link] : links) {
    gauges.count(labels + metric_label("switch_port", link->switch_port.value_or("")) +
                     metric_label("status", name_of(link->status)),
                 1);
  }
  gauges.start("link_speed_bytes_per_second", "The rate that the port trained at.");
  for (const auto& [labels, link] : links) {
    gauges.sample(labels, link->port_rate ? std::optional(link->port_rate->value) : std::nullopt, bytes_per_gigabit);
  }
  for (const LinkMetric& metric : link_metrics) {
    if (metric.column == &columns::latency_p99 && !has_tail_latency(result.source)) {
      continue;
    }
    gauges.start(metric.name, metric.help);
    for (const auto& [labels, link] : links) {
      gauges.sample(labels, metric.column->read(*link), metric.to_base_unit);
    }
  }
}

void write_switch_link_gauges(GaugeWriter& gauges, const RunResult& result) {
  if (result.switch_links.empty()) {
    return;
  }
  gauges.start("switch_links", "Cables between switches by status.");
  write_gauge_by<LinkStatus>(gauges, "status", [&](LinkStatus status) {
    return std::ranges::count(result.switch_links, status, &SwitchLinkResult::status);
  });
  const bool all_fit = result.switch_links.size() <= most_links_with_series;
  std::set<std::string> written;  // a repeated series spoils the whole file
  gauges.start("switch_link_status", "1, with the cable's status and ends as labels.");
  for (const auto* judged : switch_links_worst_first(result, all_fit ? LinkStatus::ok : LinkStatus::affected)) {
    const std::string id = metric_label("switch_link", judged->link.id);
    if (written.size() < most_links_with_series && written.insert(id).second) {
      gauges.count(id + metric_label("one_end", to_text(judged->link.one_end)) +
                       metric_label("other_end", to_text(judged->link.other_end)) +
                       metric_label("status", name_of(judged->status)),
                   1);
    }
  }
  gauges.start("switch_links_without_series", "Switch links left out of switch_link_status, to bound its size.");
  gauges.count("", result.switch_links.size() - written.size());
}

}  // namespace

std::string metric_label(std::string_view name, std::string_view value) {
  if (value.empty()) {
    return "";
  }
  std::string text = fmt::format(",{}=\"", name);
  for (const char letter : printable(value)) {  // leaves no line break and no invalid UTF-8
    if (letter == '"' || letter == '\\') {
      text += '\\';
    }
    text += letter;
  }
  return text + '"';
}

std::string_view metrics_profile(const RunResult& result, std::optional<Profile> profile) {
  if (result.source == Source::imported && result.subject == Subject::probe) {
    return "pairs";
  }
  return result.subject == Subject::probe && profile ? name_of(*profile) : name_of(result.subject);
}

void write_metrics(std::ostream& out, const RunResult& result, std::optional<Profile> profile) {
  out << fmt::format("# fabric-probe: {} results, verdict {}\n", name_of(result.source), name_of(result.verdict));
  GaugeWriter gauges(
      out, fmt::format(R"(source="{}",profile="{}")", name_of(result.source), metrics_profile(result, profile)));
  write_run_gauges(gauges, result);
  write_reach_gauges(gauges, result);
  write_finding_gauges(gauges, result);
  write_candidate_gauges(gauges, result);
  write_rail_gauges(gauges, result);
  write_link_gauges(gauges, result);
  write_switch_link_gauges(gauges, result);
}

}  // namespace fabric_probe
