#include "reports/ticket/switch_readings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "record/switch_identity.hpp"

namespace fabric_probe {
namespace {

/// By GUID where both have one, since switches that nobody named share a name.
bool is_swept_switch(const SweptNode& node, const SwitchLinkEnd& end) {
  if (node.kind == NodeKind::adapter) {
    return false;
  }
  if (node.guid != 0 && end.node_guid != 0) {
    return node.guid == end.node_guid;
  }
  const SwitchIdentity identity = identity_of(end.place.switch_name);
  return !identity.id.empty() && node.guid != 0 ? identity.id == guid_text(node.guid)
                                                : !node.name.empty() && node.name == identity.name;
}

bool is_swept_port(const SweptPort& port, const SwitchPort& place) {
  return !place.port_name.empty() && !port.name.empty() ? port.name == place.port_name
                                                        : place.port && port.number == place.port;
}

const SweptPort* swept_port_at(const SwitchSweep& sweep, const SwitchLinkEnd& end) {
  for (const SweptNode& node : sweep.nodes) {
    if (is_swept_switch(node, end)) {
      const auto port =
          std::ranges::find_if(node.ports, [&](const SweptPort& own) { return is_swept_port(own, end.place); });
      return port == node.ports.end() ? nullptr : &*port;
    }
  }
  return nullptr;
}

}  // namespace

std::vector<SwitchLinkEnd> ports_with_readings(const RunRecord& record, const SwitchLinkEnd& end) {
  std::set<std::pair<std::optional<int>, std::string>> found;
  for (const auto& sweep : record.switch_sweeps) {
    for (const SweptNode& node : sweep->nodes) {
      for (std::size_t at = 0; at < node.ports.size() && is_swept_switch(node, end); ++at) {
        if (!names_a_port(end.place) || is_swept_port(node.ports[at], end.place)) {
          found.emplace(node.ports[at].number, node.ports[at].name);
        }
      }
    }
  }
  std::vector<SwitchLinkEnd> ports;
  for (const auto& [number, name] : found) {
    ports.push_back({.place = {end.place.switch_name, number, name}, .node_guid = end.node_guid});
  }
  return ports;
}

void write_switch_readings(Sheet& sheet, const RunRecord& record, const SwitchLinkEnd& port) {
  SheetRow headings{""};
  std::vector<const SweptPort*> readings;
  for (const auto& sweep : record.switch_sweeps) {
    if (const SweptPort* const reading = swept_port_at(*sweep, port)) {
      readings.push_back(reading);
      headings.emplace_back(sweep->moment == Moment::start ? "before" : "after");
    }
  }
  std::vector<SheetRow> rows;
  const auto add_row = [&](std::string_view name, const auto& read) {
    SheetRow row{std::string(name)};
    for (const SweptPort* reading : readings) {
      const auto value = read(*reading);
      row.push_back(value ? fmt::format("{}", *value) : "-");
    }
    if (std::ranges::count(row, "-") < std::ssize(readings)) {
      rows.push_back(std::move(row));
    }
  };
  add_row("state", [](const SweptPort& own) { return std::optional(own.disabled ? "disabled" : name_of(own.state)); });
  add_row("lanes", [](const SweptPort& own) { return own.lanes; });
  add_row("rate", [](const SweptPort& own) { return own.rate ? std::optional(to_text(*own.rate)) : std::nullopt; });
  for (const PortCountInfo& count : port_count_table) {
    add_row(count.name, [&](const SweptPort& own) { return own.counts.*count.member; });
  }
  add_row("raw BER", [](const SweptPort& own) { return own.raw_ber; });
  add_row("effective BER", [](const SweptPort& own) { return own.effective_ber; });
  add_row("symbol BER", [](const SweptPort& own) { return own.symbol_ber; });
  sheet.heading(to_text(port));
  sheet.table(headings, rows);
}

}  // namespace fabric_probe
