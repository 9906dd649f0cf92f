#include "reports/ticket/part_ticket.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "record/far_end.hpp"
#include "record/part_lookup.hpp"
#include "record/switch_identity.hpp"
#include "reports/columns.hpp"
#include "reports/headline.hpp"
#include "reports/shell_words.hpp"
#include "reports/ticket/sheet.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_ticket_routes = 2000;

/// "15 ok, 1 degraded".
std::string status_counts_text(const std::map<LinkStatus, std::size_t>& counts) {
  SheetRow pieces;
  for (const auto& [status, count] : counts) {
    pieces.push_back(fmt::format("{} {}", count, name_of(status)));
  }
  return join_known(pieces);
}

/// The sheets that every part has. A kind of part says what it is, and adds its own evidence.
class PartTicket {
 public:
  PartTicket(const RunRecord& run, const RunResult& judged, const TicketRequest& asked, Redactor* redactor)
      : record(run), result(judged), request(asked), part(*asked.part), redactor_(redactor) {}
  virtual ~PartTicket() = default;

  std::vector<TicketFile> files() {
    add_file("summary.txt", [&](Sheet& sheet) {
      sheet.line(title());
      write_ticket_decision(sheet, request);
      sheet.blank_line();
      write_ticket_run(sheet, record, request);
      write_identity(sheet);
      write_ticket_closing(sheet, record, request, gaps());
    });
    add_file("findings.txt", [&](Sheet& sheet) {
      sheet.line(fmt::format("{} on {}, in a run on {}", count_of(part.findings.size(), "finding"), part.id,
                             count_of(result.node_count, "node")));
      for (const Finding* finding : part.findings) {
        write_ticket_finding(sheet, *finding, finding->evidence.size());
      }
    });
    add_file("identity.txt", [&](Sheet& sheet) {
      sheet.line("Identity of " + part.id);
      write_ticket_run(sheet, record, request);
      write_identity(sheet);
      sheet.heading("The run's command");
      sheet.line("  " + shell_words(record.header.command));
    });
    add_evidence();
    add_file("not-collected.txt", [&](Sheet& sheet) { write_ticket_gaps(sheet, result, "part", gaps()); });
    return std::move(files_);
  }

 protected:
  virtual std::string title() const = 0;
  virtual void write_identity(Sheet& sheet) const = 0;
  virtual void add_evidence() = 0;
  virtual std::vector<Uncollected> gaps() const = 0;

  void add_file(const char* name, const std::function<void(Sheet&)>& write) {
    Sheet sheet(redactor_);
    write(sheet);
    files_.push_back({name, sheet.text()});
  }

  std::string cables_of_switch_text(const std::string& name) const {
    std::map<LinkStatus, std::size_t> counts;
    for (const SwitchLinkResult& judged : result.switch_links) {
      if (&judged != part.cable && ends_on(judged.link, name)) {
        ++counts[judged.status];
      }
    }
    return status_counts_text(counts);
  }

  void write_cables_of_switch(Sheet& sheet, const std::string& name) const {
    std::vector<SheetRow> rows;
    for (const SwitchLinkResult& judged : result.switch_links) {
      if (const SwitchLink& link = judged.link; ends_on(link, name)) {
        rows.push_back({link.id, end_text(link.one_end), end_text(link.other_end),
                        link.rate ? to_text(*link.rate) : "-", std::string(name_of(judged.status))});
      }
    }
    sheet.heading(fmt::format("{} of {}", count_of(rows.size(), "switch link"), name));
    sheet.table({"switch link", "one end", "other end", "speed", "status"}, rows);
  }

  bool is_on_switch(LinkIndex link, const std::string& name) const {
    const auto& place = record.links[link].switch_port;
    return place && place->switch_name == name;
  }

  const RunRecord& record;
  const RunResult& result;
  const TicketRequest& request;
  const TicketPart& part;

 private:
  Redactor* redactor_;
  std::vector<TicketFile> files_;
};

class SwitchLinkTicket final : public PartTicket {
 public:
  using PartTicket::PartTicket;

 private:
  /// As its finding orders them: the end that sends the harmed traffic first.
  std::vector<SwitchLinkEnd> ends() const {
    for (const Finding* finding : part.findings) {
      if (finding->part == part.id && finding->ends.size() == 2) {
        return finding->ends;
      }
    }
    return part.cable != nullptr ? std::vector{part.cable->link.one_end, part.cable->link.other_end}
                                 : std::vector<SwitchLinkEnd>(2);
  }

  std::vector<const TracedRoute*> routes() const {
    const std::vector<SwitchLinkEnd> both = ends();
    std::vector<const TracedRoute*> crossing;
    for (const TracedRoute& route : record.routes) {
      if (enters_by_any(route.trace, both)) {
        crossing.push_back(&route);
      }
    }
    return crossing;
  }

  std::string title() const override {
    return "Switch link " + part.id + (part.cable != nullptr ? fmt::format(": {}", name_of(part.cable->status)) : "");
  }

  void write_identity(Sheet& sheet) const override {
    const std::vector<SwitchLinkEnd> both = ends();
    for (const SwitchLinkEnd& end : both) {
      sheet.field(&end == both.data() ? "One end" : "Other end",
                  join_known({end_text(end), end.node_guid != 0 ? "switch GUID " + guid_text(end.node_guid) : ""}));
    }
    if (part.cable != nullptr) {
      sheet.field("Speed", part.cable->link.rate ? to_text(*part.cable->link.rate) : "");
      sheet.labels(part.cable->link.labels);
    }
    for (const SwitchLinkEnd& end : both) {
      const std::string& name = end.place.switch_name;
      if (const std::string others = name.empty() ? "" : cables_of_switch_text(name); !others.empty()) {
        sheet.field("Other cables", fmt::format("of {}: {}", name, others));
      }
    }
  }

  void write_routes(Sheet& sheet, const std::vector<const TracedRoute*>& crossing) const {
    std::vector<SheetRow> rows;
    for (const TracedRoute* route : std::span(crossing).first(std::min(crossing.size(), most_ticket_routes))) {
      SheetRow hops;
      for (const RouteHop& hop : route->trace.hops) {
        hops.push_back(hop.answered() ? join_known({hop.address, hop.port_name}, " ") : "*");
      }
      rows.push_back({record.link_id(route->sender), record.link_id(route->receiver), std::to_string(route->flow_label),
                      join_known(hops, " > ")});
    }
    sheet.line(fmt::format("{} of {} on which a router answered from an address of {}", rows.size(),
                           count_of(crossing.size(), "traced route"), part.id));
    sheet.table({"sender", "receiver", "flow label", "routers"}, rows);
  }

  void write_flows(Sheet& sheet, const std::vector<const TracedRoute*>& crossing) const {
    sheet.line("RDMA writes, with the counters that moved during each. Times are from the end of the job's start-up.");
    std::set<std::tuple<LinkIndex, LinkIndex, std::uint32_t>> labels;
    std::set<LinkIndex> links;
    for (const TracedRoute* route : crossing) {
      labels.emplace(route->sender, route->receiver, route->flow_label);
      links.insert({route->sender, route->receiver});
    }
    if (crossing.empty()) {
      for (const SwitchLinkEnd& end : ends()) {
        const std::string& name = end.place.switch_name;
        if (!name.empty()) {
          write_ticket_flows(sheet, record, "Between hosts of " + name + " and others, by unknown routes",
                             [&](const FlowPlan& flow) {
                               return is_on_switch(flow.sender.link, name) != is_on_switch(flow.receiver.link, name);
                             });
        }
      }
      return;
    }
    const auto crosses = [&](const FlowPlan& flow) {
      return labels.contains({flow.sender.link, flow.receiver.link, flow.flow_label});
    };
    write_ticket_flows(sheet, record, "Traced over " + part.id, crosses);
    write_ticket_flows(sheet, record, "The other flows of the same links", [&](const FlowPlan& flow) {
      return !crosses(flow) && (links.contains(flow.sender.link) || links.contains(flow.receiver.link));
    });
  }

  void add_evidence() override {
    add_file("cables.txt", [&](Sheet& sheet) {
      sheet.line("The cables of the switches at its ends");
      for (const SwitchLinkEnd& end : ends()) {
        if (!end.place.switch_name.empty()) {
          write_cables_of_switch(sheet, end.place.switch_name);
        }
      }
    });
    const std::vector<const TracedRoute*> crossing = routes();
    if (!crossing.empty()) {
      add_file("routes.txt", [&](Sheet& sheet) { write_routes(sheet, crossing); });
    }
    add_file("flows.txt", [&](Sheet& sheet) { write_flows(sheet, crossing); });
  }

  std::vector<Uncollected> gaps() const override {
    std::vector<Uncollected> missing{
        {"cable serial and optics", "no host can read them; read both ends on the switches"}};
    if (std::ranges::any_of(ends(), [](const SwitchLinkEnd& end) { return end.place.switch_name.empty(); })) {
      missing.push_back({"switch names", "no --fabric-map named both ends"});
    }
    if (routes().empty()) {
      missing.push_back({"routes", "no traced route shows the address of either end"});
    }
    return missing;
  }
};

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
    if (!has_port_counters()) {
      missing.push_back({"counters of its host ports", "the switch could not be asked; read them on the switch"});
    }
    return missing;
  }
};

class MissingDeviceTicket final : public PartTicket {
 public:
  using PartTicket::PartTicket;

 private:
  const NodeInventory& node() const { return *std::ranges::find(record.nodes, part.host, &NodeInventory::host); }

  /// The baseline's ports of this host that it no longer has.
  std::vector<const BaselineLink*> lost_ports() const {
    std::vector<const BaselineLink*> lost;
    const NodeInventory& own = node();
    for (std::size_t at = 0; record.header.baseline && at < record.header.baseline->links.size(); ++at) {
      const BaselineLink& link = record.header.baseline->links[at];
      if (link.host == part.host && link.guid != 0 &&
          std::ranges::count(own.ports, link.guid, &PortInventory::guid) == 0) {
        lost.push_back(&link);
      }
    }
    return lost;
  }

  std::string title() const override { return "Missing device " + part.id; }

  void write_identity(Sheet& sheet) const override {
    const PortDossier* const dossier = dossier_of_host(record, part.host);
    sheet.field(
        "Host",
        join_known({part.host, if_stated("chassis serial", dossier != nullptr ? dossier->chassis_serial : ""),
                    if_stated("kernel version", node().kernel), node().virtual_machine ? "a virtual machine" : ""}));
    sheet.field("Missing", part.findings.front()->part.value_or("several devices"));
    for (const BaselineLink* lost : lost_ports()) {
      sheet.field("In the baseline",
                  join_known({fmt::format("{} port {}", lost->device, lost->port), lost->pci ? to_text(*lost->pci) : "",
                              if_stated("board id", lost->model), "GUID " + guid_text(lost->guid),
                              if_stated("firmware", lost->firmware)}));
    }
  }

  static void write_devices(Sheet& sheet, const NodeInventory& inventory, std::string_view role) {
    std::vector<SheetRow> rows;
    for (const PortInventory& port : inventory.ports) {
      rows.push_back({port.pci ? to_text(*port.pci) : "-", fmt::format("{} port {}", port.device, port.number),
                      port.model, port.firmware, port.guid != 0 ? guid_text(port.guid) : "-",
                      std::string(name_of(port.state))});
    }
    for (const GpuInventory& gpu : inventory.gpus) {
      rows.push_back({to_text(gpu.pci), "GPU", gpu.model, "", "", ""});
    }
    std::ranges::sort(rows);
    sheet.heading(fmt::format("{}, {}", inventory.host, role));
    sheet.table({"PCI address", "device", "model", "firmware", "GUID", "state"}, rows);
  }

  void add_evidence() override {
    add_file("devices.txt", [&](Sheet& sheet) {
      sheet.line("RDMA ports and GPUs, as the run found them");
      const NodeInventory& own = node();
      write_devices(sheet, own, "which lacks a device");
      const auto peer = std::ranges::find_if(record.nodes, [&](const NodeInventory& other) {
        const bool same_model =
            own.ports.empty() || (!other.ports.empty() && other.ports[0].model == own.ports[0].model);
        return same_model && other.ports.size() + other.gpus.size() > own.ports.size() + own.gpus.size();
      });
      if (peer != record.nodes.end()) {
        write_devices(sheet, *peer, "for comparison");
      }
    });
  }

  std::vector<Uncollected> gaps() const override {
    std::vector<Uncollected> missing{
        {"the device's serial and kernel log", "it does not answer; read its label, and add lspci -vv and dmesg"}};
    const PortDossier* const dossier = dossier_of_host(record, part.host);
    if (dossier == nullptr || dossier->chassis_serial.empty()) {
      missing.push_back({"chassis serial", dossier != nullptr ? dossier->chassis_gap : "the run did not read it"});
    }
    return missing;
  }
};

}  // namespace

std::vector<TicketFile> part_ticket_files(const RunRecord& record, const RunResult& result,
                                          const TicketRequest& request, Redactor* redactor) {
  switch (request.part->kind) {
    case RepairKind::switch_link:
      return SwitchLinkTicket(record, result, request, redactor).files();
    case RepairKind::network_switch:
      return SwitchTicket(record, result, request, redactor).files();
    default:
      return MissingDeviceTicket(record, result, request, redactor).files();
  }
}

}  // namespace fabric_probe
