#include "reports/html/page.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <sstream>
#include <unordered_map>

#include "record/pairs_csv.hpp"
#include "reports/columns.hpp"
#include "reports/headline.hpp"
#include "reports/html/record_data.hpp"
#include "reports/reports.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_labelled_switch_links = 16384;

constexpr std::array page_figures{&columns::tx,          &columns::rx,       &columns::latency_p50,
                                  &columns::latency_p99, &columns::retries,  &columns::gpu_tx,
                                  &columns::gpu_rx,      &columns::loopback, &columns::bit_error_bound};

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

/// A switch's name is stored once, and cited by number. An end on no named switch stands as a switch of its own.
void put_page_switch_links(PageData& data, const RunResult& result) {
  std::vector<std::string_view> names;
  std::unordered_map<std::string_view, std::size_t> numbers;
  const auto put_end = [&](const SwitchLinkEnd& end) {
    const SwitchPort& place = end.place;
    const std::string_view name = place.switch_name.empty() ? end.address : place.switch_name;
    const auto [entry, is_new] = numbers.try_emplace(name, names.size());
    if (is_new) {
      names.push_back(name);
    }
    data.json().count(entry->second);
    data.text(place.port && place.port_name.empty() ? fmt::format("p{}", *place.port) : place.port_name);
  };
  const bool all_labels_fit = result.switch_links.size() <= most_labelled_switch_links;
  data.key("switch_links").list(result.switch_links, [&](const SwitchLinkResult& judged) {
    data.row([&] {
      data.text(judged.link.id);
      put_end(judged.link.one_end);
      put_end(judged.link.other_end);
      data.json().count(static_cast<std::size_t>(judged.status));
      data.rate(judged.link.rate);
      if (!judged.link.labels.empty() && (all_labels_fit || judged.status >= LinkStatus::suspect)) {
        data.text(labels_text(judged.link.labels));
      }
    });
  });
  data.key("switches").list(names, [&](std::string_view name) { data.text(name); });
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

void write_page(std::ostream& out, const RunResult& result, const RunRecord* record,
                std::span<const RepairItem> repairs) {
  std::ostringstream table;
  write_table(table, result, {});
  const auto add_members = [&](PageData& data) {
    data.key("statuses").list(spellings(LinkStatus{}), [&](const char* name) { data.text(name); });
    data.key("links").list(
        result.links, [&](const LinkResult& link) { data.row([&] { put_page_link(data, link, result.source); }); });
    put_page_switch_links(data, result);
    if (record != nullptr && record->links.size() == result.links.size()) {
      put_page_record(data, result, *record);
    }
  };
  write_page_frame(out, result, {run_page_script, std::move(table).str(), add_members, repairs});
}

}  // namespace fabric_probe
