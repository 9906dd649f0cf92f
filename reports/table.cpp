#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "reports/headline.hpp"
#include "reports/link_tables.hpp"
#include "reports/optics_table.hpp"
#include "reports/repair_lines.hpp"
#include "reports/reports.hpp"
#include "reports/terminal_text.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_entries_listed = 20;  // findings, and gaps, without --all
constexpr std::size_t most_names_in_a_title = 2;

std::string in_capitals(std::string_view word) {
  std::string capitals(word);
  std::ranges::transform(word, capitals.begin(), [](char letter) { return static_cast<char>(letter - 'a' + 'A'); });
  return capitals;
}

/// "n7:mlx5_3:1", "switch leaf3-0", "0000:44:00.0 on n7"; empty where the place is unknown.
std::string finding_place(const Finding& finding) {
  const std::string links = list_some(finding.links, most_names_in_a_title);
  const std::string hosts = list_some(finding.hosts, most_names_in_a_title);
  if (finding.part && finding.scope != Scope::link) {
    const std::string kind = fmt::format("{} ", name_of(finding.scope));
    const bool needs_kind =
        (finding.scope == Scope::network_switch || finding.scope == Scope::rail) && !finding.part->starts_with(kind);
    return (needs_kind ? kind : "") + *finding.part + (hosts.empty() ? "" : " on " + hosts);
  }
  if (links.empty() && hosts.empty()) {
    return finding.scope == Scope::fabric && finding.code != FindingCode::unattributed ? "whole fabric" : "";
  }
  return links.empty() || (finding.scope == Scope::node && !hosts.empty()) ? hosts : links;
}

/// "1 of 384 links degraded, 2 untested". It calls links ok only when every one is.
std::string link_tally(const RunResult& result) {
  std::map<LinkStatus, std::size_t, std::greater<>> counts;
  std::size_t links = 0;
  for (const LinkResult& link : result.links) {
    if (link.interest != Interest::left_out) {
      ++counts[link.status];
      ++links;
    }
  }
  counts.erase(LinkStatus::ok);
  const std::string all = count_of(links, links < result.links.size() ? "probed link" : "link");
  if (counts.empty()) {
    return links == 0 ? "no link tested" : (links > 1 ? "all " : "") + all + " ok";
  }
  std::string text;
  for (const auto& [status, count] : counts) {
    text += text.empty() ? fmt::format("{} of {} {}", count, all, name_of(status))
                         : fmt::format(", {} {}", count, name_of(status));
  }
  const auto looped = std::ranges::count_if(
      result.links, [](const LinkResult& link) { return link.status == LinkStatus::untested && link.loopback; });
  return looped == 0 ? text : fmt::format("{}, {} probed in loopback only", text, looped);
}

/// Where no link is to blame, the tally alone would not say what is wrong.
std::string link_headline_news(const RunResult& result) {
  const bool link_blamed =
      std::ranges::any_of(result.links, [](const LinkResult& link) { return link.status >= LinkStatus::suspect; });
  const auto problems =
      std::ranges::count_if(result.findings, [](const Finding& finding) { return finding.severity != Severity::note; });
  if (problems == 0 && !result.findings.empty()) {
    return fmt::format("{}, {}", link_tally(result), count_of(result.findings.size(), "note"));
  }
  if (problems == 0 || link_blamed) {
    return link_tally(result);
  }
  const Finding& worst = result.findings.front();
  const std::string place = finding_place(worst);
  return fmt::format("{}{}{}{}; {}", name_of(worst.code), place.empty() ? "" : ": ", place,
                     problems > 1 ? ", and " + count_of(problems - 1, "more finding") : "", link_tally(result));
}

/// Logs measure no link, so there is nothing to tally.
std::string log_headline_news(const RunResult& result) {
  if (result.findings.empty()) {
    return result.verdict == Verdict::healthy ? "no failure in these logs" : "not every log could be read";
  }
  const Finding& first = result.findings.front();
  const std::string place = finding_place(first);
  const std::size_t more = result.findings.size() - 1;
  return fmt::format("{}{}{}{}", name_of(first.code), place.empty() ? "" : ": ", place,
                     more > 0 ? ", and " + count_of(more, "more finding") : "");
}

std::string headline_news(const RunResult& result) {
  if (result.module) {
    return optics_news(result);
  }
  return result.subject == Subject::logs ? log_headline_news(result) : link_headline_news(result);
}

std::string run_extent(const RunResult& result) {
  if (result.module) {
    return optics_extent(result);
  }
  if (result.subject == Subject::local_check) {
    return fmt::format("(this node only, no traffic sent, {:.2f} s)", result.elapsed.value_or(Seconds{0}).count());
  }
  if (result.subject == Subject::logs) {
    return result.node_count == 0 ? "" : fmt::format("({})", count_of(result.node_count, "host"));
  }
  if (result.source == Source::imported) {
    return fmt::format("({})", count_of(result.node_count, "endpoint"));
  }
  return fmt::format("({}, {}{})", count_of(result.node_count, "node"), count_of(result.rail_count, "rail"),
                     result.elapsed ? fmt::format(", {:.1f} s", result.elapsed->count()) : "");
}

void write_headline(TerminalText& terminal, const RunResult& result) {
  const Ink ink = result.verdict == Verdict::healthy ? Ink::green
                  : result.verdict == Verdict::fault ? Ink::red
                                                     : Ink::yellow;
  const std::string source = result.source == Source::measured ? "" : fmt::format("[{}]", name_of(result.source));
  terminal.line({{in_capitals(name_of(result.verdict)), ink},
                 {headline_news(result)},
                 {run_extent(result)},
                 {source, Ink::bold}});
}

void write_finding(TerminalText& terminal, const Finding& finding) {
  const Ink ink = finding.severity == Severity::note    ? Ink::bold
                  : finding.severity == Severity::fault ? Ink::red
                                                        : Ink::yellow;
  const std::string direction = !finding.direction                      ? ""
                                : *finding.direction == Direction::both ? "tx and rx"
                                                                        : std::string(name_of(*finding.direction));
  terminal.blank_line();
  terminal.line({{in_capitals(name_of(finding.severity)), ink},
                 {std::string(name_of(finding.code)), Ink::bold},
                 {finding_place(finding), Ink::bold},
                 {direction},
                 {fmt::format("(scope {}, class {})", name_of(finding.scope), name_of(finding.cause_class))}});
  terminal.paragraph("  ", finding.summary);
  for (const std::string& evidence : finding.evidence) {
    terminal.paragraph("  - ", evidence);
  }
  if (!finding.next_step.empty()) {
    // A closing command gets a line of its own, unwrapped, so that it can be pasted.
    const std::size_t colon = finding.next_step.rfind(": mpirun ");
    terminal.paragraph("  Next step: ", finding.next_step.substr(0, colon == std::string::npos ? colon : colon + 1));
    if (colon != std::string::npos) {
      terminal.line({{"   " + finding.next_step.substr(colon + 1)}});
    }
  }
}

void write_findings(TerminalText& terminal, const std::vector<Finding>& findings, std::size_t most) {
  std::map<std::pair<Severity, FindingCode>, std::size_t, std::greater<>> left_out;
  for (std::size_t index = 0; index < findings.size(); ++index) {
    if (index < most) {
      write_finding(terminal, findings[index]);
    } else {
      ++left_out[{findings[index].severity, findings[index].code}];
    }
  }
  if (left_out.empty()) {
    return;
  }
  std::vector<std::string> kinds;
  kinds.reserve(left_out.size());
  for (const auto& [kind, count] : left_out) {
    kinds.push_back(fmt::format("{} {} ({})", count, name_of(kind.second), name_of(kind.first)));
  }
  terminal.blank_line();
  terminal.paragraph("", fmt::format("--all shows {}: {}.", count_of(findings.size() - most, "more finding"),
                                     list_some(kinds, kinds.size())));
}

void write_gaps(TerminalText& terminal, std::vector<Gap> gaps, std::size_t most) {
  if (gaps.empty()) {
    return;
  }
  std::ranges::stable_partition(gaps, &Gap::expected);
  terminal.blank_line();
  terminal.line({{"Not covered", Ink::bold}});
  for (std::size_t index = 0; index < std::min(most, gaps.size()); ++index) {
    const Gap& gap = gaps[index];
    terminal.paragraph("  - ",
                       fmt::format("{}{}: {}", gap.what, gap.expected ? " (should have been tested)" : "", gap.why));
  }
  if (gaps.size() > most) {
    terminal.paragraph("  ", fmt::format("--all shows {} more.", gaps.size() - most));
  }
}

}  // namespace

Headline headline_of(const RunResult& result) {
  return {headline_news(result), run_extent(result)};
}

std::string place_of(const Finding& finding) {
  return finding_place(finding);
}

void write_table_around(std::ostream& out, const RunResult& result, const TableOptions& options,
                        const std::function<void(TerminalText&)>& write_body) {
  TerminalText terminal(out, options.colour);
  const std::size_t most = options.all_links ? SIZE_MAX : most_entries_listed;
  write_headline(terminal, result);
  write_body(terminal);
  write_findings(terminal, result.findings, most);
  write_gaps(terminal, result.not_covered, most);
}

void write_table(std::ostream& out, const RunResult& result, const TableOptions& options) {
  write_table_around(out, result, options, [&](TerminalText& terminal) {
    write_repair_lines(terminal, result);
    if (result.module) {
      write_optics_tables(terminal, *result.module);
    } else {
      write_link_tables(terminal, result, options.all_links);
    }
  });
}

}  // namespace fabric_probe
