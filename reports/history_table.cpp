#include <fmt/core.h>

#include <algorithm>

#include "reports/columns.hpp"
#include "reports/headline.hpp"
#include "reports/history.hpp"
#include "reports/terminal_text.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_history_rows = 20;  // in each list, without --all

std::string signed_percent(double share) {
  return fmt::format("{:+.1f}%", 100 * share);
}

void write_history_grid(TerminalText& terminal, const std::vector<GridColumn>& columns, std::vector<GridRow> rows,
                        std::size_t most) {
  if (rows.empty()) {
    return;
  }
  const std::size_t left_out = rows.size() - std::min(rows.size(), most);
  rows.resize(rows.size() - left_out);
  terminal.blank_line();
  terminal.grid(columns, std::move(rows));
  if (left_out > 0) {
    terminal.paragraph("", fmt::format("--all shows {} more.", left_out));
  }
}

GridRow trend_row(const LinkHistory& link) {
  const auto& trend = link.worse_trend();
  const auto rate = [&](Gbps RateTrend::* which) {
    return figure_text(FigureKind::rate, trend ? std::optional(((*trend).*which).value) : std::nullopt);
  };
  const bool alarming = !link.replaced && (link.trend() == Trend::decaying || link.repeat_offender);
  return {{link.id},
          {std::to_string(link.run_count)},
          {!trend ? "-" : (&trend == &link.tx_trend ? "tx" : "rx")},
          {rate(&RateTrend::earlier)},
          {rate(&RateTrend::recent)},
          {trend ? signed_percent(-trend->loss_share()) : "-"},
          {std::to_string(link.blamed_in.size())},
          {fmt::format("{}{}{}", name_of(link.trend()), link.repeat_offender ? ", repeat offender" : "",
                       link.replaced ? ", replaced" : ""),
           alarming ? Ink::yellow : Ink::plain}};
}

void write_trend_rows(TerminalText& terminal, const History& history, bool all, std::size_t most) {
  std::vector<GridRow> rows;
  std::size_t steady = 0;
  double steady_loss = 0;
  for (const LinkHistory& link : history.links) {
    const auto& trend = link.worse_trend();
    if (all || link.trend() == Trend::decaying || !link.blamed_in.empty()) {
      rows.push_back(trend_row(link));
    } else if (trend) {
      ++steady;
      steady_loss = std::max(steady_loss, trend->loss_share());
    }
  }
  write_history_grid(terminal,
                     {{"link"},
                      {"runs", true},
                      {"way"},
                      {"best Gb/s", true},
                      {"now Gb/s", true},
                      {"change", true},
                      {"blamed in", true},
                      {"trend"}},
                     std::move(rows), most);
  if (steady > 0) {
    terminal.blank_line();
    terminal.paragraph("", fmt::format("Steady and never blamed: {}, at most {} below their best.",
                                       count_of(steady, "link"), percent(steady_loss)));
  }
}

void write_finding_news(TerminalText& terminal, const History& history, std::size_t most) {
  std::vector<GridRow> rows;
  for (const auto& [news, finding] : history.since_last_run) {
    rows.push_back({{std::string(name_of(news)), news == FindingNews::cleared ? Ink::green : Ink::yellow},
                    {std::string(name_of(finding.severity))},
                    {std::string(name_of(finding.code))},
                    {place_of(finding)}});
  }
  if (rows.empty() && history.runs.size() > 1) {
    terminal.blank_line();
    terminal.paragraph("", "No finding is new or cleared since the run before.");
  }
  write_history_grid(terminal, {{"since the run before"}, {"severity"}, {"finding"}, {"place"}}, std::move(rows), most);
}

void write_version_rows(TerminalText& terminal, const History& history, std::size_t most) {
  std::vector<GridRow> rows;
  for (const VersionChange& change : history.version_changes) {
    const std::string rate = change.rate_moved ? signed_percent(change.rate_change_share.value_or(0)) : "same";
    rows.push_back({{to_text(history.runs[change.run].started)},
                    {list_some(change.hosts, 2)},
                    {change.rate_change_share ? rate : "-", change.rate_moved ? Ink::yellow : Ink::plain},
                    {std::to_string(change.newly_blamed)},
                    {to_text(change.steps)}});
  }
  std::ranges::reverse(rows);
  write_history_grid(terminal, {{"software changed by"}, {"hosts"}, {"rate", true}, {"newly blamed", true}, {"change"}},
                     std::move(rows), most);
}

}  // namespace

void write_history_table(std::ostream& out, const History& history, const TableOptions& options) {
  const std::size_t most = options.all_links ? SIZE_MAX : most_history_rows;
  write_table_around(out, history.result, options, [&](TerminalText& terminal) {
    terminal.paragraph("", fmt::format("History of {}, from {} to {}.", count_of(history.runs.size(), "run"),
                                       to_text(history.runs.front().started), to_text(history.runs.back().started)));
    write_trend_rows(terminal, history, options.all_links, most);
    write_finding_news(terminal, history, most);
    write_version_rows(terminal, history, most);
  });
}

}  // namespace fabric_probe
