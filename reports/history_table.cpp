#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "reports/columns.hpp"
#include "reports/headline.hpp"
#include "reports/history.hpp"
#include "reports/terminal_text.hpp"
#include "support/hostlist.hpp"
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

void write_open_faults(TerminalText& terminal, const History& history) {
  std::vector<GridRow> rows;
  for (const FleetFault& fault : history.open_faults) {
    rows.push_back({{place_of(fault.finding), Ink::red},
                    {std::string(name_of(fault.finding.code))},
                    {std::string(name_of(fault.finding.scope))},
                    {age_text(history, fault.first_seen)},
                    {age_text(history, fault.last_seen)},
                    {std::to_string(fault.sightings)},
                    {fault.why_open.empty() ? "not tested" : "tested, not cleared"}});
  }
  if (rows.empty()) {
    terminal.blank_line();
    terminal.paragraph("", "No fault is open.");
  }
  write_history_grid(terminal,
                     {{"open fault"},
                      {"finding"},
                      {"scope"},
                      {"open for", true},
                      {"last seen", true},
                      {"seen in", true},
                      {"since then"}},
                     std::move(rows), SIZE_MAX);
}

void write_cleared_faults(TerminalText& terminal, const History& history, bool all) {
  constexpr std::size_t most_cleared_rows = 5;
  std::vector<GridRow> rows;
  for (const FleetFault& fault : history.cleared_faults) {
    rows.push_back({{place_of(fault.finding), Ink::green},
                    {std::string(name_of(fault.finding.code))},
                    {age_text(history, fault.cleared_by)},
                    {history.runs[fault.cleared_by.value()].name}});
  }
  write_history_grid(terminal, {{"cleared fault"}, {"finding"}, {"ago", true}, {"by run"}}, std::move(rows),
                     all ? SIZE_MAX : most_cleared_rows);
}

/// One row for the parts of a kind that were last tested equally long ago.
void write_ages(TerminalText& terminal, const History& history, bool all) {
  constexpr std::size_t most_ages_of_a_kind = 4;
  constexpr std::size_t longest_hostlist = 60;
  std::vector<GridRow> rows;
  for (const auto& [kind, parts] :
       {std::pair("nodes", &history.nodes), {"switches", &history.switches}, {"switch links", &history.switch_links}}) {
    std::size_t ages = 0;
    for (auto part = parts->begin(); part != parts->end();) {
      const std::string age = age_text(history, part->last_tested);
      const bool takes_the_rest = !all && ++ages == most_ages_of_a_kind;
      bool is_mixed = false;
      std::vector<std::string> names;
      for (; part != parts->end() && (takes_the_rest || age_text(history, part->last_tested) == age); ++part) {
        is_mixed |= age_text(history, part->last_tested) != age;
        names.push_back(part->name);
      }
      std::ranges::sort(names, natural_less);
      const std::string hostlist = parts == &history.nodes ? to_hostlist(names) : "";
      const bool fits = !hostlist.empty() && (all || hostlist.size() <= longest_hostlist);
      rows.push_back({{kind},
                      {(is_mixed ? "up to " : "") + age, age == "never" ? Ink::yellow : Ink::plain},
                      {std::to_string(names.size())},
                      {fits ? hostlist : list_some(names, all ? names.size() : 3)}});
    }
  }
  write_history_grid(terminal, {{"parts"}, {"last tested", true}, {"count", true}, {"names"}}, std::move(rows),
                     SIZE_MAX);
}

GridRow trend_row(const History& history, const LinkHistory& link) {
  const auto& trend = link.worse_trend();
  const auto rate = [&](Gbps RateTrend::* which) {
    return figure_text(FigureKind::rate, trend ? std::optional(((*trend).*which).value) : std::nullopt);
  };
  const bool alarming = !link.replaced && (link.trend() == Trend::decaying || link.repeat_offender);
  return {{link.id},
          {std::to_string(link.run_count)},
          {age_text(history, link.last_tested)},
          {!trend ? "-" : (&trend == &link.tx_trend ? "tx" : "rx")},
          {rate(&RateTrend::earlier)},
          {rate(&RateTrend::recent)},
          {trend ? signed_percent(-trend->loss_share()) : "-"},
          {std::to_string(link.blamed_in.size())},
          {trend_text(link), alarming ? Ink::yellow : Ink::plain}};
}

void write_trend_rows(TerminalText& terminal, const History& history, bool all, std::size_t most) {
  std::vector<GridRow> rows;
  std::size_t steady = 0;
  double steady_loss = 0;
  for (const LinkHistory& link : history.links) {
    const auto& trend = link.worse_trend();
    if (all || link.trend() == Trend::decaying || !link.blamed_in.empty()) {
      rows.push_back(trend_row(history, link));
    } else if (trend) {
      ++steady;
      steady_loss = std::max(steady_loss, trend->loss_share());
    }
  }
  write_history_grid(terminal,
                     {{"link"},
                      {"runs", true},
                      {"last tested", true},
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

std::string age_text(const History& history, std::optional<RunIndex> run) {
  if (!run) {
    return "never";
  }
  const auto hours = std::chrono::floor<std::chrono::hours>(history.age_of(*run));
  if (hours >= std::chrono::days(2)) {
    return fmt::format("{} d", std::chrono::floor<std::chrono::days>(hours).count());
  }
  return hours.count() > 0 ? fmt::format("{} h", hours.count()) : "< 1 h";
}

std::string trend_text(const LinkHistory& link) {
  std::vector<std::string_view> signs;
  for (const auto& [shows, name] : {std::pair(link.gpu_rate_decays() && !link.rate_decays(), "GPU rate"),
                                    {link.retries_rise(), "retries"},
                                    {link.light_fades(), "light"}}) {
    if (shows) {
      signs.emplace_back(name);
    }
  }
  return fmt::format("{}{}{}{}", name_of(link.trend()),
                     signs.empty() ? "" : fmt::format(" ({})", fmt::join(signs, ", ")),
                     link.repeat_offender ? ", repeat offender" : "", link.replaced ? ", replaced" : "");
}

void write_history_table(std::ostream& out, const History& history, const TableOptions& options) {
  const std::size_t most = options.all_links ? SIZE_MAX : most_history_rows;
  write_table_around(out, history.result, options, [&](TerminalText& terminal) {
    terminal.paragraph("", fmt::format("History of {}, from {} to {}.", count_of(history.runs.size(), "run"),
                                       to_text(history.runs.front().started), to_text(history.runs.back().started)));
    write_open_faults(terminal, history);
    write_cleared_faults(terminal, history, options.all_links);
    write_ages(terminal, history, options.all_links);
    write_trend_rows(terminal, history, options.all_links, most);
    write_finding_news(terminal, history, most);
    write_version_rows(terminal, history, most);
  });
}

}  // namespace fabric_probe
