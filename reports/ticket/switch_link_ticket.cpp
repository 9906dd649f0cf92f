#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "record/part_lookup.hpp"
#include "record/switch_identity.hpp"
#include "reports/headline.hpp"
#include "reports/ticket/part_sheets.hpp"
#include "reports/ticket/switch_readings.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_ticket_routes = 2000;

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

  std::vector<SwitchLinkEnd> read_ends() const {
    std::vector<SwitchLinkEnd> read = ends();
    std::erase_if(read, [&](const SwitchLinkEnd& end) {
      return !names_a_port(end.place) || ports_with_readings(record, end).empty();
    });
    return read;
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
    add_switch_counters(read_ends());
  }

  std::vector<Uncollected> gaps() const override {
    std::vector<Uncollected> missing{
        {"cable serial and optics", "no host can read them; read both ends on the switches"}};
    if (std::ranges::any_of(ends(), [](const SwitchLinkEnd& end) { return end.place.switch_name.empty(); })) {
      missing.push_back({"switch names", "no --fabric-map named both ends"});
    }
    if (read_ends().empty()) {
      missing.push_back(unread_switch_counters());
    }
    if (routes().empty()) {
      missing.push_back({"routes", "no traced route shows the address of either end"});
    }
    return missing;
  }
};

}  // namespace

std::vector<TicketFile> switch_link_ticket_files(const RunRecord& record, const RunResult& result,
                                                 const TicketRequest& request, Redactor* redactor) {
  return SwitchLinkTicket(record, result, request, redactor).files();
}

}  // namespace fabric_probe
