#include <fmt/format.h>

#include <ostream>

#include "record/stored/result_json.hpp"
#include "reports/csv_cells.hpp"
#include "reports/history.hpp"
#include "support/text.hpp"

// History for scripts. docs/result.schema.json describes the JSON.

namespace fabric_probe {
namespace {

std::string history_guid_text(const LinkHistory& link) {
  return link.guid == 0 ? "" : fmt::format("0x{:016x}", link.guid);
}

class HistoryJson {
 public:
  HistoryJson(stored::JsonWriter& json, std::ostream& out, const History& history)
      : json_(json), out_(out), history_(history) {}

  void write() {
    json_.break_lines_to(3);
    json_.key("history").open_object();
    objects("open_faults", history_.open_faults);
    objects("cleared_faults", history_.cleared_faults);
    objects("nodes", history_.nodes);
    objects("switches", history_.switches);
    objects("switch_links", history_.switch_links);
    objects("runs", history_.runs);
    objects("since_last_run", history_.since_last_run);
    objects("version_changes", history_.version_changes);
    objects("trends", history_.links);
    json_.close_object();
  }

 private:
  template <typename Item>
  void objects(std::string_view key, const std::vector<Item>& items) {
    json_.key(key).open_list();
    for (const Item& item : items) {
      json_.open_object();
      members(item);
      json_.close_object();
      if (json_.worth_draining()) {
        json_.drain_to(out_);
      }
    }
    json_.close_list();
  }

  void texts(std::string_view key, const std::vector<std::string>& items) {
    json_.key(key).open_list();
    for (const std::string& item : items) {
      json_.text(item);
    }
    json_.close_list();
  }

  void text_or_null(std::string_view key, std::string_view text) {
    text.empty() ? json_.key(key).null() : json_.key(key).text(text);
  }

  void figure(std::string_view key, std::optional<double> value) {
    value ? json_.key(key).rounded_number(*value, 6) : json_.key(key).null();
  }

  void start_of(std::string_view key, std::optional<RunIndex> run) {
    text_or_null(key, run ? to_text(history_.runs[*run].started) : "");
  }

  void last_test(std::optional<RunIndex> run) {
    start_of("last_tested", run);
    run ? json_.key("age_s").count(static_cast<std::uint64_t>(history_.age_of(*run).count()))
        : json_.key("age_s").null();
  }

  void members(const PartAge& part) {
    json_.key("name").text(part.name);
    last_test(part.last_tested);
  }

  void members(const FleetFault& fault) {
    members(fault.finding);
    start_of("first_seen", fault.first_seen);
    start_of("last_seen", fault.last_seen);
    json_.key("last_run").text(history_.runs[fault.last_seen].name);
    json_.key("sightings").count(fault.sightings);
    text_or_null("why_open", fault.why_open);
    start_of("cleared", fault.cleared_by);
    text_or_null("cleared_by", fault.cleared_by ? history_.runs[*fault.cleared_by].name : "");
  }

  void members(const PastRun& run) {
    json_.key("name").text(run.name);
    json_.key("started").text(to_text(run.started));
    json_.key("verdict").text(name_of(run.verdict));
    json_.key("profile").text(name_of(run.profile));
    json_.key("link_count").count(run.link_count);
    figure("median_gbps", run.median_rate ? std::optional(run.median_rate->value) : std::nullopt);
  }

  void members(const FindingChange& change) {
    json_.key("news").text(name_of(change.news));
    members(change.finding);
  }

  void members(const Finding& finding) {
    json_.key("code").text(name_of(finding.code));
    json_.key("scope").text(name_of(finding.scope));
    json_.key("severity").text(name_of(finding.severity));
    texts("links", finding.links);
    texts("hosts", finding.hosts);
    text_or_null("part", finding.part.value_or(""));
    json_.key("summary").text(finding.summary);
  }

  void members(const VersionStep& step) {
    json_.key("component").text(step.component);
    json_.key("from").text(step.from);
    json_.key("to").text(step.to);
  }

  void members(const VersionChange& change) {
    start_of("first_seen", change.run);
    objects("versions", change.steps);
    texts("hosts", change.hosts);
    json_.key("link_count").count(change.link_count);
    json_.key("newly_blamed").count(change.newly_blamed);
    figure("rate_change_share", change.rate_change_share);
    json_.key("rate_moved").boolean(change.rate_moved);
  }

  void direction(std::string_view key, const std::optional<RateTrend>& trend) {
    if (!trend) {
      json_.key(key).null();
      return;
    }
    json_.key(key).open_object();
    figure("best_gbps", trend->earlier.value);
    figure("recent_gbps", trend->recent.value);
    figure("change_share", -trend->loss_share());
    figure("noise_share", trend->noise_share);
    json_.key("decaying").boolean(trend->decaying);
    json_.close_object();
  }

  void level(std::string_view key, const std::optional<LevelTrend>& trend) {
    if (!trend) {
      json_.key(key).null();
      return;
    }
    json_.key(key).open_object();
    figure("best", trend->earlier);
    figure("recent", trend->recent);
    json_.key("worsening").boolean(trend->worsening);
    json_.close_object();
  }

  void members(const LinkHistory& link) {
    json_.key("id").text(link.id);
    text_or_null("guid", history_guid_text(link));
    texts("former_ids", link.former_ids);
    json_.key("trend").text(name_of(link.trend()));
    json_.key("runs").count(link.run_count);
    start_of("last_seen", link.last_run);
    last_test(link.last_tested);
    json_.key("replaced").boolean(link.replaced);
    json_.key("blamed_runs").count(link.blamed_in.size());
    json_.key("repeat_offender").boolean(link.repeat_offender);
    direction("tx", link.tx_trend);
    direction("rx", link.rx_trend);
    direction("gpu_tx", link.gpu_tx_trend);
    direction("gpu_rx", link.gpu_rx_trend);
    level("retries_per_s", link.retries_trend);
    level("light_dbm", link.light_trend);
  }

  stored::JsonWriter& json_;
  std::ostream& out_;
  const History& history_;
};

std::string trend_cells(const std::optional<RateTrend>& trend) {
  return trend ? fmt::format("{},{},{}", csv_number(trend->earlier.value), csv_number(trend->recent.value),
                             csv_number(-trend->loss_share()))
               : ",,";
}

}  // namespace

void write_history_json(std::ostream& out, const History& history) {
  write_result_json(out, history.result, [&](stored::JsonWriter& json) { HistoryJson(json, out, history).write(); });
}

void write_history_csv(std::ostream& out, const History& history) {
  out << "source,id,guid,trend,runs,last_seen,replaced,blamed_runs,repeat_offender,"
         "tx_best_gbps,tx_recent_gbps,tx_change_share,rx_best_gbps,rx_recent_gbps,rx_change_share,"
         "last_tested,open_fault,gpu_change_share,recent_retries_per_s,recent_light_dbm\n";
  for (const LinkHistory& link : history.links) {
    out << fmt::format("{},{},{},{},{},{},{},{},{},{},{},", name_of(history.result.source), csv_text(link.id),
                       history_guid_text(link), name_of(link.trend()), link.run_count,
                       to_text(history.runs[link.last_run].started), link.replaced, link.blamed_in.size(),
                       link.repeat_offender, trend_cells(link.tx_trend), trend_cells(link.rx_trend));
    const auto recent = [](const std::optional<LevelTrend>& trend) { return trend ? csv_number(trend->recent) : ""; };
    const auto& gpu = link.worse_gpu_trend();
    out << fmt::format("{},{},{},{},{}\n", link.last_tested ? to_text(history.runs[*link.last_tested].started) : "",
                       link.has_open_fault, gpu ? csv_number(-gpu->loss_share()) : "", recent(link.retries_trend),
                       recent(link.light_trend));
  }
}

}  // namespace fabric_probe
