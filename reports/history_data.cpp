#include <fmt/core.h>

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

  void start_of(std::string_view key, RunIndex run) { json_.key(key).text(to_text(history_.runs[run].started)); }

  void members(const PastRun& run) {
    json_.key("name").text(run.name);
    json_.key("started").text(to_text(run.started));
    json_.key("verdict").text(name_of(run.verdict));
    json_.key("link_count").count(run.link_count);
    figure("median_gbps", run.median_rate ? std::optional(run.median_rate->value) : std::nullopt);
  }

  void members(const FindingChange& change) {
    const Finding& finding = change.finding;
    json_.key("news").text(name_of(change.news));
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

  void members(const LinkHistory& link) {
    json_.key("id").text(link.id);
    text_or_null("guid", history_guid_text(link));
    texts("former_ids", link.former_ids);
    json_.key("trend").text(name_of(link.trend()));
    json_.key("runs").count(link.run_count);
    start_of("last_seen", link.last_run);
    json_.key("replaced").boolean(link.replaced);
    json_.key("blamed_runs").count(link.blamed_in.size());
    json_.key("repeat_offender").boolean(link.repeat_offender);
    direction("tx", link.tx_trend);
    direction("rx", link.rx_trend);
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
         "tx_best_gbps,tx_recent_gbps,tx_change_share,rx_best_gbps,rx_recent_gbps,rx_change_share\n";
  for (const LinkHistory& link : history.links) {
    out << fmt::format("{},{},{},{},{},{},{},{},{},{},{}\n", name_of(history.result.source), csv_text(link.id),
                       history_guid_text(link), name_of(link.trend()), link.run_count,
                       to_text(history.runs[link.last_run].started), link.replaced, link.blamed_in.size(),
                       link.repeat_offender, trend_cells(link.tx_trend), trend_cells(link.rx_trend));
  }
}

}  // namespace fabric_probe
