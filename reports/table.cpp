#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "reports/headline.hpp"
#include "reports/link_tables.hpp"
#include "reports/optics_table.hpp"
#include "reports/repair_lines.hpp"
#include "reports/reports.hpp"
#include "reports/switch_link_table.hpp"
#include "reports/terminal_text.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_entries_listed = 20;             // findings, and gaps, without --all
constexpr std::size_t most_link_lines_above_findings = 20;  // more would push a finding off the first screen

std::string in_capitals(std::string_view word) {
  std::string capitals(word);
  std::ranges::transform(word, capitals.begin(), [](char letter) { return static_cast<char>(letter - 'a' + 'A'); });
  return capitals;
}

void write_headline(TerminalText& terminal, const RunResult& result) {
  const Ink ink = result.verdict == Verdict::healthy ? Ink::green
                  : result.verdict == Verdict::fault ? Ink::red
                                                     : Ink::yellow;
  const std::string source = result.source == Source::measured ? "" : fmt::format("[{}]", name_of(result.source));
  const Headline headline = headline_of(result);
  terminal.line({{in_capitals(name_of(result.verdict)), ink}, {headline.news}, {headline.extent}, {source, Ink::bold}});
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
                 {place_of(finding), Ink::bold},
                 {direction},
                 {fmt::format("(scope {}, class {})", name_of(finding.scope), name_of(finding.cause_class))}});
  terminal.paragraph("  ", finding.summary);
  if (const std::string ends = ends_text(finding); !ends.empty()) {
    terminal.paragraph("  Cable: ", ends);
  }
  if (!finding.labels.empty()) {
    terminal.paragraph("  In the plan: ", labels_text(finding.labels));
  }
  if (!finding.candidates.empty()) {
    terminal.paragraph("  Candidates: ", candidates_text(finding));
  }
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

std::size_t most_entries(const TableOptions& options) {
  return options.all_links ? SIZE_MAX : most_entries_listed;
}

void write_limits_of_the_run(TerminalText& terminal, const RunResult& result, const TableOptions& options) {
  const std::vector<CaptionedLine> lines = sensitivity_and_coverage_lines(result);
  if (!lines.empty()) {
    terminal.blank_line();
  }
  for (const CaptionedLine& line : lines) {
    terminal.paragraph(line.label + ": ", line.text);
  }
  write_gaps(terminal, result.not_covered, most_entries(options));
}

}  // namespace

void write_table_around(std::ostream& out, const RunResult& result, const TableOptions& options,
                        const std::function<void(TerminalText&)>& write_body) {
  TerminalText terminal(out, options.colour);
  write_headline(terminal, result);
  write_body(terminal);
  write_findings(terminal, result.findings, most_entries(options));
  write_limits_of_the_run(terminal, result, options);
}

void write_table(std::ostream& out, const RunResult& result, const TableOptions& options) {
  const std::vector<LinkLine> lines = arrange_links(result, options.all_links);
  const bool findings_first =
      lines.size() > most_link_lines_above_findings &&
      std::ranges::any_of(result.findings, [](const Finding& finding) { return finding.severity != Severity::note; });
  TerminalText terminal(out, options.colour);
  write_headline(terminal, result);
  write_repair_lines(terminal, result);
  if (findings_first) {
    write_findings(terminal, result.findings, most_entries(options));
  }
  if (result.module) {
    write_optics_tables(terminal, *result.module);
  } else {
    write_link_tables(terminal, result, lines);
    write_switch_link_table(terminal, result, options.all_links);
  }
  if (!findings_first) {
    write_findings(terminal, result.findings, most_entries(options));
  }
  write_limits_of_the_run(terminal, result, options);
}

}  // namespace fabric_probe
