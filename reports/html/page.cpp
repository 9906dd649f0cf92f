#include "reports/html/page.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "record/pairs_csv.hpp"
#include "reports/columns.hpp"
#include "reports/html/record_data.hpp"
#include "reports/reports.hpp"

namespace fabric_probe {
namespace {

constexpr std::array page_figures{&columns::tx,      &columns::rx,     &columns::latency_p50, &columns::latency_p99,
                                  &columns::retries, &columns::gpu_tx, &columns::gpu_rx,      &columns::loopback};

void put_page_link(PageData& data, const LinkResult& link, Source source) {
  const bool starts_with_host = link.id.starts_with(link.host);
  data.text(link.id);
  // The host as a length, where it is plain text that the id repeats.
  const auto is_plain = [](char letter) { return letter >= ' ' && letter <= '~'; };
  starts_with_host&& std::ranges::all_of(link.host, is_plain) ? data.json().count(link.host.size())
                                                              : data.text(link.host);
  link.rail ? data.json().integer(*link.rail) : data.json().null();
  data.text(link.switch_port.value_or(""));
  data.json().count(static_cast<std::size_t>(link.status));
  data.rate(link.port_rate);
  for (const FigureColumn* column : page_figures) {
    data.figure(column != &columns::latency_p99 || has_tail_latency(source) ? column->read(link) : std::nullopt);
  }
}

void put_page_record(PageData& data, const RunResult& result, const RunRecord& record) {
  const RunHeader& header = record.header;
  if (header.source != Source::imported && result.subject == Subject::probe) {
    data.key("profile").text(name_of(header.settings.profile));
  }
  data.key("version").text(header.tool_version);
  data.key("command").text(fmt::format("{}", fmt::join(header.command, " ")));
  data.key("slow_share").figure(header.thresholds.slow_share);
  put_page_pairs(data, result, record);
  if (header.source != Source::imported) {
    put_page_details(data, result, record);
  }
}

}  // namespace

void write_page(std::ostream& out, const RunResult& result, const RunRecord* record) {
  std::ostringstream table;
  write_table(table, result, {});
  const auto add_members = [&](PageData& data) {
    data.key("statuses").list(spellings(LinkStatus{}), [&](const char* name) { data.text(name); });
    data.key("links").list(
        result.links, [&](const LinkResult& link) { data.row([&] { put_page_link(data, link, result.source); }); });
    if (record != nullptr && record->links.size() == result.links.size()) {
      put_page_record(data, result, *record);
    }
  };
  write_page_frame(out, result, {run_page_script, std::move(table).str(), add_members});
}

}  // namespace fabric_probe
