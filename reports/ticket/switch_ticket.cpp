#include <fmt/format.h>

#include <algorithm>

#include "record/far_end.hpp"
#include "record/switch_identity.hpp"
#include "reports/columns.hpp"
#include "reports/ticket/part_sheets.hpp"
#include "reports/ticket/switch_readings.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

class SwitchTicket final : public PartTicket {
 public:
  using PartTicket::PartTicket;

 private:
  std::vector<LinkIndex> host_links() const {
    std::vector<LinkIndex> links;
    for (LinkIndex link = 0; link < record.links.size(); ++link) {
      if (is_on_switch(link, part.id)) {
        links.push_back(link);
      }
    }
    return links;
  }

  const FarEndReading* far_end(LinkIndex link, Moment moment) const {
    const PortSnapshot* const port = saved_port_snapshot(record, link, moment);
    return port != nullptr ? port->far_end.get() : nullptr;
  }

  CounterSet port_counters(LinkIndex link, Moment moment) const {
    const FarEndReading* const reading = far_end(link, moment);
    return reading != nullptr ? reading->counters : CounterSet{};
  }

  std::uint64_t node_guid() const {
    for (const SwitchLinkResult& judged : result.switch_links) {
      for (const SwitchLinkEnd* end : {&judged.link.one_end, &judged.link.other_end}) {
        if (end->place.switch_name == part.id && end->node_guid != 0) {
          return end->node_guid;
        }
      }
    }
    for (const LinkIndex link : host_links()) {
      if (const FarEndReading* const reading = far_end(link, Moment::start);
          reading != nullptr && reading->node_guid != 0) {
        return reading->node_guid;
      }
    }
    return 0;
  }

  std::vector<SwitchLinkEnd> read_ports() const {
    return ports_with_readings(record, {.place = {part.id}, .node_guid = node_guid()});
  }

  std::string title() const override { return "Switch " + part.id; }

  void write_identity(Sheet& sheet) const override {
    const std::uint64_t guid = node_guid();
    sheet.field("Switch", join_known({part.id, guid != 0 ? "GUID " + guid_text(guid) : ""}));
    std::map<LinkStatus, std::size_t> counts;
    std::vector<double> own;
    std::vector<double> others;
    const std::vector<LinkIndex> links = host_links();
    for (const LinkIndex link : links) {
      ++counts[result.links[link].status];
      if (const auto rate = result.links[link].tx) {
        own.push_back(rate->value);
      }
    }
    for (LinkIndex link = 0; link < record.links.size() && !links.empty(); ++link) {
      const LinkResult& row = result.links[link];
      if (row.tx && row.status == LinkStatus::ok && row.port_rate == result.links[links.front()].port_rate &&
          !is_on_switch(link, part.id)) {
        others.push_back(row.tx->value);
      }
    }
    sheet.field("Host links", status_counts_text(counts));
    if (!own.empty()) {
      sheet.field("Median rate", fmt::format("{} from its hosts, and {} from healthy hosts of other switches",
                                             gbps_or_dash(median_if_any(own)), gbps_or_dash(median_if_any(others))));
    }
    sheet.field("Switch links", cables_of_switch_text(part.id));
  }

  void write_host_links(Sheet& sheet, const std::vector<LinkIndex>& links) const {
    std::vector<SheetRow> rows;
    for (const LinkIndex link : links) {
      const LinkResult& row = result.links[link];
      rows.push_back({row.id, row.switch_port.value_or("-"), std::string(name_of(row.status))});
      for (const FigureColumn* column : {&columns::tx, &columns::rx, &columns::latency_p99, &columns::retries}) {
        rows.back().push_back(figure_text(column->kind, column->read(row)));
      }
    }
    sheet.heading(fmt::format("{} of {}", count_of(rows.size(), "host link"), part.id));
    sheet.table({"link", "switch port", "status", "tx Gb/s", "rx Gb/s", "p99 us", "retries/s"}, rows);
  }

  void add_evidence() override {
    const std::vector<LinkIndex> links = host_links();
    add_file("cables.txt", [&](Sheet& sheet) {
      sheet.line("The cables of " + part.id);
      write_host_links(sheet, links);
      write_cables_of_switch(sheet, part.id);
    });
    add_file("flows.txt", [&](Sheet& sheet) {
      sheet.line(
          "RDMA writes, with the counters that moved during each. Times are from the end of the job's start-up.");
      const auto ends_on_it = [&](const FlowPlan& flow) {
        return (is_on_switch(flow.sender.link, part.id) ? 1 : 0) + (is_on_switch(flow.receiver.link, part.id) ? 1 : 0);
      };
      write_ticket_flows(sheet, record, "Between its own hosts",
                         [&](const FlowPlan& flow) { return ends_on_it(flow) == 2; });
      write_ticket_flows(sheet, record, "Between its hosts and others",
                         [&](const FlowPlan& flow) { return ends_on_it(flow) == 1; });
    });
    add_switch_counters(read_ports());
    if (has_port_counters()) {
      add_file("counters.txt", [&](Sheet& sheet) {
        sheet.line(
            fmt::format("Raw counters of the ports of {} that face the job's hosts. The probe clears none.", part.id));
        for (const LinkIndex link : links) {
          write_counter_table(sheet, result.links[link].switch_port.value_or(""), port_counters(link, Moment::start),
                              port_counters(link, Moment::end));
        }
      });
    }
  }

  bool has_port_counters() const {
    return std::ranges::any_of(host_links(),
                               [&](LinkIndex link) { return !port_counters(link, Moment::start).empty(); });
  }

  std::vector<Uncollected> gaps() const override {
    std::vector<Uncollected> missing{
        {"switch serial, firmware and logs", "no host can read them; add the switch's own support dump"}};
    if (read_ports().empty()) {
      missing.push_back(unread_switch_counters());
    }
    return missing;
  }
};

}  // namespace

std::vector<TicketFile> switch_ticket_files(const RunRecord& record, const RunResult& result,
                                            const TicketRequest& request, Redactor* redactor) {
  return SwitchTicket(record, result, request, redactor).files();
}

}  // namespace fabric_probe
