#include "reports/html/page_frame.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <ostream>
#include <span>

#include "reports/headline.hpp"
#include "reports/repair_lines.hpp"
#include "reports/repair_list.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_entries_on_a_page = 2000;  // of gaps, and of findings other than confirmed faults

std::string as_html_text(std::string_view text) {
  std::string escaped;
  for (const char letter : text) {
    if (letter == '<' || letter == '>' || letter == '&') {
      escaped += fmt::format("&#{};", static_cast<int>(letter));
    } else {
      escaped += letter;
    }
  }
  return escaped;
}

template <typename Entry>
std::span<const Entry> first_page_entries(const std::vector<Entry>& entries) {
  return std::span(entries).first(std::min(entries.size(), most_entries_on_a_page));
}

/// Worst first, with every confirmed fault among them.
std::span<const Finding> page_findings(const std::vector<Finding>& findings) {
  const auto faults = static_cast<std::size_t>(std::ranges::count(findings, Severity::fault, &Finding::severity));
  return std::span(findings).first(std::min(findings.size(), std::max(faults, most_entries_on_a_page)));
}

void put_page_repairs(PageData& data, const RunResult& result, std::span<const RepairItem> items) {
  data.key("to_repair").list(items, [&](const RepairItem& item) {
    const RepairRow row = row_of(item);
    data.row([&] {
      data.text(name_of(item.kind));
      for (const std::string* cell :
           {&item.part, &row.problem, &row.action, &item.one_end, &item.other_end, &row.rack, &row.label,
            &row.further_labels, &item.cable_serial, &item.adapter_serial, &item.chassis_serial, &row.check}) {
        data.text(*cell);
      }
    });
  });
  data.key("repair_caveats").list(repair_list_caveats(result), [&](const std::string& text) { data.text(text); });
}

void put_page_finding(PageData& data, const Finding& finding) {
  const auto put_text = [&](const std::string& text) { data.text(text); };
  data.json().open_object();
  data.key("severity").text(name_of(finding.severity));
  data.key("code").text(name_of(finding.code));
  data.key("site").text(name_of(info_of(finding.code).site));
  data.key("sign").text(name_of(info_of(finding.code).sign));
  data.key("scope").text(name_of(finding.scope));
  data.key("class").text(name_of(finding.cause_class));
  data.key("direction").text(finding.direction ? name_of(*finding.direction) : "");
  data.key("place").text(place_of(finding));
  data.key("part").text_or_null(finding.part);
  data.key("links").list(finding.links, put_text);
  data.key("hosts").list(finding.hosts, put_text);
  data.key("candidates").text(candidates_text(finding));
  data.key("candidate_ids").list(finding.candidates, put_text);
  data.key("cable").text(ends_text(finding));
  data.key("end_switches").list(finding.ends, [&](const SwitchLinkEnd& end) {
    data.text(end.place.switch_name.empty() ? end.address : end.place.switch_name);
  });
  data.key("labels").text(labels_text(finding.labels));
  data.key("summary").text(finding.summary);
  data.key("evidence").list(finding.evidence, put_text);
  data.key("next_step").text(finding.next_step);
  data.json().close_object();
}

void put_page_verdict(PageData& data, const RunResult& result, const Headline& headline) {
  data.key("source").text(name_of(result.source));
  data.key("subject").text(name_of(result.subject));
  data.key("verdict").text(name_of(result.verdict));
  data.key("news").text(headline.news);
  data.key("extent").text(headline.extent);
  data.key("started").text(result.started ? to_text(*result.started) : "");
  data.json().key("finding_count").count(result.findings.size());
  data.key("findings").list(page_findings(result.findings), [&](const Finding& finding) {
    put_page_finding(data, finding);
  });
  data.key("repairs").list(result.repairs, [&](const auto& check) {
    const RepairWording wording = wording_of(*check);
    data.row([&] {
      data.text(fmt::format("{}: {}", check->earlier.link, wording.outcome.text));
      data.text(fmt::format("{} {} {}", wording.earlier, check->reason, wording.cable));
    });
  });
  data.key("reach").list(sensitivity_and_coverage_lines(result), [&](const CaptionedLine& line) {
    data.row([&] {
      data.text(line.label);
      data.text(line.text);
    });
  });
  std::vector<Gap> gaps = result.not_covered;
  std::ranges::stable_partition(gaps, &Gap::expected);
  data.json().key("gap_count").count(gaps.size());
  data.key("gaps").list(first_page_entries(gaps), [&](const Gap& gap) {
    data.row([&] {
      data.text(gap.what);
      data.text(gap.why);
      data.json().boolean(gap.expected);
    });
  });
}

}  // namespace

void PageData::text(std::string_view raw) {
  const bool plain = std::ranges::all_of(raw, [](char letter) { return letter >= ' ' && letter <= '~'; });
  plain ? json_.text(raw) : json_.text(printable(raw));
}

void PageData::figure(std::optional<double> value) {
  value ? json_.rounded_number(*value, 5) : json_.null();
}

/// "<" occurs only in JSON strings, where its escape means the same and cannot end the element.
void PageData::drain() {
  std::string_view rest = json_.pending();
  for (std::size_t at = rest.find('<'); at != std::string_view::npos; at = rest.find('<')) {
    out_ << rest.substr(0, at) << "\\u003c";
    rest.remove_prefix(at + 1);
  }
  out_ << rest;
  json_.discard(json_.pending().size());
}

void write_page_frame(std::ostream& out, const RunResult& result, const PageFrame& frame) {
  const Headline headline = headline_of(result);
  const std::string source = result.source == Source::measured ? "" : fmt::format("[{}] ", name_of(result.source));
  out << fmt::format(
      "<!doctype html><html lang=\"en\" data-source=\"{}\">\n<meta charset=\"utf-8\">\n"
      "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; base-uri 'none'; form-action 'none'; "
      "style-src 'sha256-{}'; script-src 'sha256-{}'; require-trusted-types-for 'script'\">\n"
      "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
      "<title>{}{}: {} - fabric-probe</title>\n",
      name_of(result.source), page_style.sha256_base64, frame.script.sha256_base64, source, name_of(result.verdict),
      as_html_text(printable(headline.news)));
  out << "<style>" << page_style.text << "</style>\n<pre id=\"plain\">" << as_html_text(frame.plain_text)
      << "</pre>\n<script type=\"application/json\" id=\"data\">";
  PageData data(out);
  data.json().open_object();
  put_page_verdict(data, result, headline);
  put_page_repairs(data, result, frame.repairs);
  frame.add_members(data);
  data.json().close_object();
  data.drain();
  out << "</script>\n<script>" << frame.script.text << "</script>\n</html>\n";
}

}  // namespace fabric_probe
