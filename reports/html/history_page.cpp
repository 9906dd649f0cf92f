#include <fmt/format.h>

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
  data.text(fmt::format("{}{}", name_of(run.profile), run.checks_links ? " --link" : ""));
}

void put_age(PageData& data, const History& history, std::optional<RunIndex> run) {
  data.row([&] {
    data.text(age_text(history, run));
    data.figure(run ? std::optional(history.age_of(*run).count()) : std::nullopt);
  });
}

void put_fleet_fault(PageData& data, const History& history, const FleetFault& fault) {
  data.text(place_of(fault.finding));
  data.text(fault.finding.links.size() == 1 ? fault.finding.links.front() : "");
  data.text(name_of(fault.finding.code));
  data.text(name_of(fault.finding.scope));
  put_age(data, history, fault.first_seen);
  put_age(data, history, fault.cleared_by.value_or(fault.last_seen));
  data.json().count(fault.sightings);
  data.text(fault.cleared_by ? history.runs[*fault.cleared_by].name : fault.why_open);
}

void put_link_history(PageData& data, const History& history, const LinkHistory& link, bool with_series) {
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
  data.text(trend_text(link));
  put_age(data, history, link.last_tested);
  if (with_series) {
    data.list(link.sampled_in, [&](RunIndex run) { data.json().count(run); });
    for (const RateSeries* series :
         {&link.tx, &link.rx, &link.gpu_tx, &link.gpu_rx, &link.retries_per_s, &link.light_dbm}) {
      data.list(*series, [&](float value) { data.figure(value); });
    }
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
    const auto put_fault = [&](PageData& into, const FleetFault& fault) { put_fleet_fault(into, history, fault); };
    const auto put_part = [&](PageData& into, const PartAge& part) {
      into.text(part.name);
      put_age(into, history, part.last_tested);
    };
    rows("open_faults", history.open_faults, put_fault);
    rows("cleared_faults", history.cleared_faults, put_fault);
    rows("nodes", history.nodes, put_part);
    rows("switches", history.switches, put_part);
    rows("switch_links", history.switch_links, put_part);
    rows("runs", history.runs, put_past_run);
    rows("since_last_run", history.since_last_run, put_finding_change);
    rows("version_changes", history.version_changes, put_version_change);
    std::size_t points = 0;
    rows("trends", history.links, [&](PageData& into, const LinkHistory& link) {
      points += link.sampled_in.size() + link.tx.size() + link.rx.size() + link.gpu_tx.size() + link.gpu_rx.size() +
                link.retries_per_s.size() + link.light_dbm.size();
      put_link_history(into, history, link, points <= most_points_on_a_page);
    });
  };
  write_page_frame(out, history.result, {history_page_script, std::move(table).str(), add_members});
}

}  // namespace fabric_probe
