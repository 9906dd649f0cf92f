#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <ostream>
#include <unordered_map>

#include "record/pairs_csv.hpp"
#include "reports/columns.hpp"
#include "reports/csv_cells.hpp"
#include "reports/headline.hpp"
#include "reports/reports.hpp"
#include "reports/switch_link_table.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::array csv_figures{
    &columns::tx,       &columns::rx,        &columns::latency_p50,    &columns::latency_p99,
    &columns::retries,  &columns::gpu_tx,    &columns::gpu_rx,         &columns::gpu_latency_p99,
    &columns::loopback, &columns::duplex_tx, &columns::bit_error_bound};

/// By the id of a link or a switch link: "lossy:tx drift".
std::unordered_map<std::string_view, std::string> finding_codes_by_link(const RunResult& result) {
  std::unordered_map<std::string_view, std::string> codes;
  for (const Finding& finding : result.findings) {
    const auto add_to = [&](const std::string& id) {
      std::string& text = codes[id];
      text += (text.empty() ? "" : " ") + code_and_direction(finding);
    };
    std::ranges::for_each(finding.links, add_to);
    if (finding.scope == Scope::switch_link && finding.part) {
      add_to(*finding.part);
    }
  }
  return codes;
}

/// Most causes in a log lie with a host, or with nobody, and would otherwise have no row.
void write_linkless_findings(std::ostream& out, const RunResult& result) {
  for (const Finding& finding : result.findings) {
    if (!finding.links.empty()) {
      continue;
    }
    for (const std::string& host : finding.hosts.empty() ? std::vector<std::string>(1) : finding.hosts) {
      out << fmt::format("{},,{},,,,{},{}\n", name_of(result.source), csv_text(host),
                         std::string(csv_figures.size(), ','), name_of(finding.code));
    }
  }
}

}  // namespace

/// A leading apostrophe keeps a spreadsheet from running the text as a formula. Semicolons are quoted too, since
/// many locales split on them.
std::string csv_text(std::string_view raw) {
  std::string text = printable(raw);
  if (trim(text).find_first_of("=+-@") == 0) {
    text.insert(0, "'");
  }
  if (text.find_first_of("\",;") == std::string::npos) {
    return text;
  }
  std::string quoted = "\"";
  for (const char letter : text) {
    quoted.append(letter == '"' ? 2 : 1, letter);
  }
  return quoted + '"';
}

std::string csv_number(std::optional<double> value) {
  return value && std::isfinite(*value) ? fmt::format("{:.6g}", *value) : "";
}

void write_csv(std::ostream& out, const RunResult& result, bool all_switch_links) {
  out << "source,id,host,rail,switch_port,status,port_gbps";
  for (const FigureColumn* column : csv_figures) {
    out << ',' << column->key;
  }
  out << ",findings\n";

  const auto codes = finding_codes_by_link(result);
  for (const LinkResult& link : result.links) {
    std::string row =
        fmt::format("{},{},{},{},{},{},{}", name_of(result.source), csv_text(link.id), csv_text(link.host),
                    link.rail ? std::to_string(*link.rail) : "", csv_text(link.switch_port.value_or("")),
                    name_of(link.status), link.port_rate ? csv_number(link.port_rate->value) : "");
    for (const FigureColumn* column : csv_figures) {
      const bool given = column != &columns::latency_p99 || has_tail_latency(result.source);
      row += ',' + (given ? csv_number(column->read(link)) : "");
    }
    const auto found = codes.find(link.id);
    out << row << ',' << (found == codes.end() ? "" : found->second) << '\n';
  }
  const bool all = all_switch_links || result.links.empty();
  for (const SwitchLinkResult* judged : switch_links_worst_first(result, all ? LinkStatus::ok : LinkStatus::suspect)) {
    const SwitchLink& link = judged->link;
    const auto found = codes.find(link.id);
    out << fmt::format("{},{},,,{},{},{}{},{}\n", name_of(result.source), csv_text(link.id),
                       csv_text(end_text(link.one_end) + " <-> " + end_text(link.other_end)), name_of(judged->status),
                       link.rate ? csv_number(link.rate->value) : "", std::string(csv_figures.size(), ','),
                       found == codes.end() ? "" : found->second);
  }
  if (result.subject == Subject::logs) {
    write_linkless_findings(out, result);
  }
}

}  // namespace fabric_probe
