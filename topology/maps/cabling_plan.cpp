// A table with a row for each cable, or for each host.
//
//   host,device,port,switch,switch_port
//   n1,mlx5_0,1,leaf1,13
//
// A row with a peer switch is a cable between two switches.
//
//   switch,switch_port,peer_switch,peer_port,address,peer_address
//   leaf1,33,spine1,1,10.0.0.1,10.0.0.2

#include <arpa/inet.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <tuple>
#include <utility>

#include "support/csv_text.hpp"
#include "support/text.hpp"
#include "topology/maps/formats.hpp"
#include "topology/maps/map_text.hpp"
#include "topology/maps/plan_cells.hpp"

namespace fabric_probe {
namespace {

enum class PlanColumn {
  link,
  host,
  device,
  adapter_port,
  guid,
  switch_name,
  switch_port,
  peer_switch,
  peer_port,
  address,
  peer_address,
  gbps,
  either_port
};
using PlanHeader = std::map<PlanColumn, std::size_t>;

std::optional<PlanColumn> plan_column_titled(std::string_view title) {
  static constexpr auto titles = std::to_array<std::pair<PlanColumn, std::string_view>>({
      {PlanColumn::link, " link linkid endpoint "},
      {PlanColumn::host, " host hostname node nodename server servername "},
      {PlanColumn::device, " device devicename hca hcaname adapter nic interface netdev ibdev "},
      {PlanColumn::adapter_port, " hcaport hostport adapterport deviceport nicport nodeport serverport "},
      {PlanColumn::guid, " guid portguid hcaguid hcaportguid "},
      {PlanColumn::switch_name, " switch switchname leaf leafname leafswitch tor "},
      {PlanColumn::switch_port, " switchport leafport torport switchinterface "},
      {PlanColumn::peer_switch, " peerswitch peerswitchname remoteswitch neighborswitch neighbourswitch "},
      {PlanColumn::peer_port, " peerport peerswitchport remoteport neighborport neighbourport "},
      {PlanColumn::address, " address switchaddress ip ipaddress "},
      {PlanColumn::peer_address, " peeraddress peerip peeripaddress remoteaddress "},
      {PlanColumn::gbps, " gbps "},
      {PlanColumn::either_port, " port portnumber "},
  });
  const std::string letters = title_letters(title);
  const auto* const found = std::ranges::find_if(
      titles, [&](const auto& entry) { return entry.second.find(" " + letters + " ") != std::string_view::npos; });
  return found == titles.end() ? std::nullopt : std::optional(found->first);
}

std::optional<PlanHeader> plan_header_in(const std::vector<std::string>& cells) {
  PlanHeader header;
  std::vector<std::size_t> bare_ports;
  for (std::size_t index = 0; index < cells.size(); ++index) {
    if (const auto column = plan_column_titled(cells[index]); column == PlanColumn::either_port) {
      bare_ports.push_back(index);
    } else if (column) {
      header.emplace(*column, index);
    }
  }
  const auto has = [&](PlanColumn column) { return header.contains(column); };
  if (!has(PlanColumn::switch_name) ||
      !(has(PlanColumn::host) || has(PlanColumn::link) || has(PlanColumn::guid) || has(PlanColumn::peer_switch))) {
    return std::nullopt;
  }
  // A bare "port" belongs to what it follows, unless that end has a port already.
  for (const std::size_t index : bare_ports) {
    if (has(PlanColumn::peer_switch) && index == header[PlanColumn::peer_switch] + 1 &&
        header.emplace(PlanColumn::peer_port, index).second) {
      continue;
    }
    const std::size_t switch_index = header[PlanColumn::switch_name];
    const bool follows_switch =
        index > switch_index && std::ranges::none_of(header, [&](const auto& other) {
          return other.first <= PlanColumn::device && other.second > switch_index && other.second < index;
        });
    const bool of_switch = !has(PlanColumn::switch_port) && (follows_switch || has(PlanColumn::adapter_port));
    header.emplace(of_switch ? PlanColumn::switch_port : PlanColumn::adapter_port, index);
  }
  return header;
}

/// As inet_ntop prints it, which is how a trace gives a router's. A prefix length may follow it.
std::optional<std::string> plain_address(std::string_view text) {
  const std::string address(text.substr(0, text.find('/')));
  const int family = address.find(':') == std::string::npos ? AF_INET : AF_INET6;
  in6_addr binary{};
  std::array<char, INET6_ADDRSTRLEN> printed{};
  const bool is_valid = inet_pton(family, address.c_str(), &binary) == 1 &&
                        inet_ntop(family, &binary, printed.data(), printed.size()) != nullptr;
  return is_valid ? std::optional<std::string>(printed.data()) : std::nullopt;
}

bool is_filled_cell(std::string_view cell) {
  return !cell.empty() && cell != "-";
}

class PlanRow {
 public:
  PlanRow(const CsvRows& rows, const PlanHeader& header, std::span<const std::string> titles,
          std::string_view file_name)
      : rows_(rows), header_(header), titles_(titles), file_name_(file_name) {}

  InputError error(std::string_view cause) const { return {file_name_, rows_.line(), cause}; }

  /// A mixed plan's host rows may stop short of the peer's columns.
  bool is_switch_link() const {
    const auto column = header_.find(PlanColumn::peer_switch);
    const bool is_host_row = header_.begin()->first < PlanColumn::switch_name && column != header_.end() &&
                             column->second >= rows_.cells().size();
    return !is_host_row && is_filled_cell(cell(PlanColumn::peer_switch));
  }

  SwitchLink switch_link() const {
    if (is_filled_cell(cell(PlanColumn::host)) || is_filled_cell(cell(PlanColumn::guid))) {
      throw error("this row has both a host and a peer switch, and a cable has only two ends");
    }
    const auto gbps = parse_number(cell(PlanColumn::gbps));
    return {.one_end = switch_end(PlanColumn::switch_name, PlanColumn::switch_port, PlanColumn::address),
            .other_end = switch_end(PlanColumn::peer_switch, PlanColumn::peer_port, PlanColumn::peer_address),
            .rate = gbps > 0 && gbps < highest_planned_gbps ? std::optional(Gbps{*gbps}) : std::nullopt,
            .labels = labels(PlanColumn::gbps)};
  }

  /// Absent for a port that the plan leaves uncabled.
  std::optional<Cable> cable() const {
    if (!is_filled_cell(cell(PlanColumn::switch_name)) || header_.begin()->first >= PlanColumn::switch_name) {
      return std::nullopt;
    }
    Cable cable{.far_end = plan_place(cell(PlanColumn::switch_name), cell(PlanColumn::switch_port)),
                .labels = labels(PlanColumn::switch_port)};
    read_adapter(cable);
    if (const std::string_view guid = cell(PlanColumn::guid); !guid.empty()) {
      cable.port_guid = parse_map_guid(guid).value_or(0);
      if (cable.port_guid == 0) {
        throw error(fmt::format("'{}' is not a GUID; write it as text, like 0x0002c903007b78b0", guid));
      }
    }
    if (cable.host.empty() && cable.port_guid == 0) {
      throw error("this row has a switch, but neither a host nor a GUID");
    }
    return cable;
  }

 private:
  static constexpr double highest_planned_gbps = 1e5;

  std::vector<PlanLabel> labels(PlanColumn last_column_in_use) const {
    std::set<std::size_t> known;
    for (const auto& [column, index] : header_) {
      if (column <= last_column_in_use) {
        known.insert(index);
      }
    }
    return plan_labels(titles_, rows_.cells(), known);
  }

  SwitchLinkEnd switch_end(PlanColumn name, PlanColumn port, PlanColumn address) const {
    if (!is_filled_cell(cell(name)) || !is_filled_cell(cell(port))) {
      throw error("a cable between switches needs switch, switch_port, peer_switch and peer_port");
    }
    const auto plain = is_filled_cell(cell(address)) ? plain_address(cell(address)) : "";
    if (!plain) {
      throw error(fmt::format("'{}' is not an IP address", cell(address)));
    }
    return {plan_place(cell(name), cell(port)), *plain};
  }

  std::string_view cell(PlanColumn column) const {
    const auto found = header_.find(column);
    if (found == header_.end()) {
      return {};
    }
    if (found->second >= rows_.cells().size()) {
      throw error("the plan is truncated or damaged: this row has fewer cells than the header");
    }
    const std::string& text = rows_.cells()[found->second];
    if (text.size() > longest_map_name) {
      throw error(fmt::format("a cell is longer than {} characters", longest_map_name));
    }
    return text;
  }

  /// From "host:device:port", or from columns of their own.
  void read_adapter(Cable& cable) const {
    std::string id(cell(PlanColumn::host));
    if (const std::string_view link = cell(PlanColumn::link); id.empty() || link.starts_with(id + ":")) {
      id = link;
    }
    auto parts = split(id, ':');
    parts.resize(3);
    cable.host = parts[0];
    const std::string_view device = cell(PlanColumn::device).empty() ? parts[1] : cell(PlanColumn::device);
    std::string_view port = cell(PlanColumn::adapter_port).empty() ? parts[2] : cell(PlanColumn::adapter_port);
    const auto device_parts = split(device, ':');  // "mlx5_0:1", but not a PCI address
    const bool holds_port = device_parts.size() == 2 && parse_unsigned(device_parts[1]);
    cable.device = holds_port ? device_parts[0] : device;
    port = holds_port ? device_parts[1] : port;
    cable.port = plan_port_number(port);
    if (!cable.port && !port.empty()) {
      if (!cable.device.empty()) {
        throw error(fmt::format("'{}' is not the number of an adapter's port", port));
      }
      cable.device = port;  // a host's port is often called by its device
    }
  }

  const CsvRows& rows_;
  const PlanHeader& header_;
  std::span<const std::string> titles_;
  std::string_view file_name_;
};

}  // namespace

std::optional<char> cabling_plan_separator(std::string_view line) {
  for (const char separator : {',', ';', '\t', '|', ' '}) {
    // Any comment can hold the words "host" and "switch".
    if (line.size() > longest_plan_header || (separator == ' ' && line.starts_with('#'))) {
      break;
    }
    if (CsvRows rows(line, separator); rows.next()) {
      const auto header = plan_header_in(rows.cells());
      if (header && (separator != ' ' || header->size() == rows.cells().size())) {
        return separator;
      }
    }
  }
  return std::nullopt;
}

void read_cabling_plan(std::string_view text, char separator, MapFile& file) {
  std::optional<PlanHeader> header;
  std::vector<std::string> titles;
  PlannedSwitchLinks switch_links;
  std::map<std::tuple<std::uint64_t, std::string, std::string, int>, std::pair<std::string, std::size_t>> seen;
  const auto unterminated_line = text.ends_with('\n') ? 0 : std::ranges::count(text, '\n') + 1;
  for (CsvRows rows(text, separator); rows.next();) {
    if (!header) {
      header = plan_header_in(rows.cells());
      titles = rows.cells();
      continue;
    }
    const PlanRow row(rows, *header, titles, file.name);
    if (std::cmp_equal(rows.line(), unterminated_line) && rows.cells().size() < titles.size() &&
        !rows.cells().empty() && !rows.cells().front().empty() && !rows.cells().front().starts_with('#')) {
      throw row.error("the plan is truncated: it ends inside a row; save the whole of it again");
    }
    if (is_plan_remark(rows.cells()) || rows.cells() == titles) {
      continue;
    }
    if (row.is_switch_link()) {
      switch_links.add(row.switch_link());
      continue;
    }
    auto cable = row.cable();
    if (!cable) {
      continue;
    }
    const std::string far_end = to_text(cable->far_end);
    const auto [earlier, is_new] = seen.try_emplace(
        {cable->port_guid, to_lower(cable->host), cable->device, cable->port.value_or(1)}, far_end, rows.line());
    if (is_new) {
      file.map.cables.push_back(std::move(*cable));
    } else if (earlier->second.first != far_end) {
      throw row.error(fmt::format("line {} already cables this port to {}{}", earlier->second.second,
                                  earlier->second.first,
                                  cable->device.empty() ? "; tell a host's ports apart with a device column" : ""));
    }
  }
  file.map.switch_links = switch_links.take();
}

}  // namespace fabric_probe
