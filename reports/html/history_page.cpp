#include <fmt/core.h>

#include <sstream>

#include "reports/headline.hpp"
#include "reports/history.hpp"
#include "reports/html/page_frame.hpp"
#include "support/text.hpp"

// history_page.js names the columns of these rows.

namespace fabric_probe {
namespace {

constexpr std::size_t most_points_on_a_page = 1'000'000;

void put_past_run(PageData& data, const PastRun& run) {
  data.text(run.name);
  data.text(to_text(run.started));
  data.text(name_of(run.verdict));
  data.json().count(run.link_count);
  data.json().count(run.finding_count);
  data.rate(run.median_rate);
}

void put_link_history(PageData& data, const LinkHistory& link, bool with_series) {
  const auto& trend = link.worse_trend();
  data.text(link.id);
  data.text(link.guid == 0 ? "" : fmt::format("0x{:016x}", link.guid));
  data.text(name_of(link.trend()));
  data.json().count(link.run_count);
  data.rate(trend ? std::optional(trend->earlier) : std::nullopt);
  data.rate(trend ? std::optional(trend->recent) : std::nullopt);
  data.list(link.blamed_in, [&](RunIndex run) { data.json().count(run); });
  data.json().boolean(link.repeat_offender);
  data.json().boolean(link.replaced);
  data.text(list_some(link.former_ids));
  if (with_series) {
    data.list(link.tx, [&](float rate) { data.figure(rate); });
    data.list(link.rx, [&](float rate) { data.figure(rate); });
  }
}

void put_version_change(PageData& data, const VersionChange& change) {
  data.json().count(change.run);
  data.text(to_text(change.steps));
  data.list(change.hosts, [&](const std::string& host) { data.text(host); });
  data.json().count(change.newly_blamed);
  data.figure(change.rate_change_share);
  data.json().boolean(change.rate_moved);
}

void put_finding_change(PageData& data, const FindingChange& change) {
  data.text(name_of(change.news));
  data.text(name_of(change.finding.severity));
  data.text(name_of(change.finding.code));
  data.text(place_of(change.finding));
  data.text(change.finding.summary);
}

}  // namespace

void write_history_page(std::ostream& out, const History& history) {
  std::ostringstream table;
  write_history_table(table, history, {});
  const auto add_members = [&](PageData& data) {
    const auto rows = [&](std::string_view key, const auto& items, auto put) {
      data.key(key).list(items, [&](const auto& item) { data.row([&] { put(data, item); }); });
    };
    rows("runs", history.runs, put_past_run);
    rows("since_last_run", history.since_last_run, put_finding_change);
    rows("version_changes", history.version_changes, put_version_change);
    std::size_t points = 0;
    rows("trends", history.links, [&](PageData& into, const LinkHistory& link) {
      points += link.tx.size() + link.rx.size();
      put_link_history(into, link, points <= most_points_on_a_page);
    });
  };
  write_page_frame(out, history.result, {history_page_script, std::move(table).str(), add_members});
}

}  // namespace fabric_probe
