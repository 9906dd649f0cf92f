// A table with a row for each port, as UFM exports it or a script collects it from Ethernet switches.
//
//   timestamp,Node_GUID,Port_Number,Symbol_Errors,PortRcvErrors,PortRcvPktsExtended
//   switch,port,ifInErrors,ifHCInUcastPkts

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "probes/switches/sweep_formats.hpp"
#include "support/csv_text.hpp"
#include "support/text.hpp"
#include "topology/maps/formats.hpp"
#include "topology/maps/map_text.hpp"
#include "topology/maps/plan_cells.hpp"

namespace fabric_probe {
namespace {

struct PortTableHeader {
  explicit PortTableHeader(const std::vector<std::string>& cells)
      : titles(cells),
        guid(column_titled(cells, "nodeguid switchguid guid portguid")),
        node(column_titled(cells,
                           "nodename nodedescription nodedesc switch switchname sysname hostname device host node")),
        port(column_titled(cells, "portnumber portnum switchport port portname interface ifname iface ifdescr")),
        peer(column_titled(cells, "attachedto peerswitch peer neighbor neighbour linkpartnerdescription")),
        peer_port(column_titled(cells, "peerport linkpartnerportnum")),
        time(column_titled(cells, "timestamp time")),
        figures(cells) {}

  bool is_whole() const { return (guid || node) && port && figures.holds_errors(); }

  std::vector<std::string> titles;
  std::optional<std::size_t> guid;
  std::optional<std::size_t> node;
  std::optional<std::size_t> port;
  std::optional<std::size_t> peer;
  std::optional<std::size_t> peer_port;
  std::optional<std::size_t> time;
  FigureColumns figures;
};

/// Since 1970, in seconds, milliseconds or microseconds. Rows with any other form of time are taken in their order.
std::optional<Seconds> table_time(std::string_view cell) {
  constexpr double latest_in_seconds = 1e11;
  const auto whole = parse_table_count(cell);
  double value = parse_number(cell).value_or(whole ? static_cast<double>(*whole) : -1);
  while (value > latest_in_seconds) {
    value /= 1000;
  }
  return value >= 0 ? std::optional(Seconds(value)) : std::nullopt;
}

class PortTableReader {
 public:
  PortTableReader(std::string_view text, char separator, std::string_view file_name)
      : text_(text), rows_(text, separator), file_name_(file_name) {}

  SavedSweeps read() {
    const auto unterminated_line = text_.ends_with('\n') ? 0 : std::ranges::count(text_, '\n') + 1;
    while (rows_.next()) {
      const std::vector<std::string>& cells = rows_.cells();
      if (!header_ || !header_->is_whole()) {
        header_.emplace(cells);
        continue;
      }
      const bool is_short = cells.size() < header_->titles.size();
      const bool is_cut = is_short && std::cmp_equal(rows_.line(), unterminated_line) && !cells.front().empty() &&
                          !cells.front().starts_with('#');
      if (!is_cut && (is_plan_remark(cells) || cells == header_->titles || is_a_rule(cells))) {
        continue;
      }
      if (is_short) {
        throw error("the table is truncated or damaged: this row has fewer cells than the header");
      }
      add_row();
    }
    return sweeps();
  }

 private:
  struct Sample {
    SweptPort port;
    std::optional<Seconds> time;
  };
  struct Samples {
    std::optional<Sample> first;  // absent where there is only one
    Sample last;
  };
  using NodeKey = std::pair<std::uint64_t, std::string>;

  static bool is_a_rule(const std::vector<std::string>& cells) {
    return std::ranges::all_of(cells, [](const auto& cell) { return cell.find_first_not_of("-=") == cell.npos; });
  }

  InputError error(std::string_view cause) const { return {file_name_, rows_.line(), cause}; }

  std::string cell(std::optional<std::size_t> column) const {
    return column ? rows_.cells()[*column].substr(0, longest_map_name) : "";
  }

  void add_row() {
    const std::string guid_cell = cell(header_->guid);
    const auto guid = guid_cell.empty() ? 0 : parse_map_guid(guid_cell);
    if (!guid) {
      throw error(fmt::format("'{}' is not a GUID; write it as text, like 0x0002c903007b78b0", guid_cell));
    }
    const SwitchPort place = plan_place(cell(header_->node), cell(header_->port));
    if ((*guid == 0 && place.switch_name.empty()) || (!place.port && place.port_name.empty())) {
      throw error("this row does not name its switch and port");
    }
    Sample sample{{.number = place.port, .name = place.port_name}, table_time(cell(header_->time))};
    if (const auto column = header_->figures.read(rows_.cells(), sample.port)) {
      throw error(fmt::format("'{}' is not a value for {}", cell(column), header_->titles[*column].substr(0, 80)));
    }
    if (const std::string peer = cell(header_->peer); !peer.empty() && peer != "-" && to_lower(peer) != "n/a") {
      sample.port.peer = SweptPeer{.kind = describes_an_adapter(peer) ? NodeKind::adapter : NodeKind::unknown,
                                   .place = plan_place(peer, cell(header_->peer_port))};
    }
    auto& ports = nodes_[{*guid, place.switch_name}];
    const auto [entry, is_new] = ports.try_emplace({place.port, place.port_name}, Samples{.last = sample});
    if (!is_new && !header_->time) {
      throw error("this port has a row already, and no timestamp column tells the two apart");
    }
    if (!is_new) {
      keep_first_and_last(entry->second, std::move(sample));
    }
  }

  static void keep_first_and_last(Samples& samples, Sample sample) {
    if (!samples.first) {
      samples.first = samples.last;
    }
    if (sample.time && sample.time < samples.first->time) {
      samples.first = std::move(sample);
    } else if (!sample.time || sample.time >= samples.last.time) {
      samples.last = std::move(sample);
    }
  }

  SavedSweeps sweeps() {
    SavedSweeps saved;
    SwitchSweep earlier;
    for (auto& [key, ports] : nodes_) {
      SweptNode node{describes_an_adapter(key.second) ? NodeKind::adapter : NodeKind::unknown, key.first, key.second};
      SweptNode node_before = node;
      for (auto& [place, samples] : ports) {
        node.ports.push_back(std::move(samples.last.port));
        saved.latest.at = std::max(saved.latest.at, samples.last.time);
        if (samples.first) {
          node_before.ports.push_back(std::move(samples.first->port));
          earlier.at = earlier.at ? std::min(earlier.at, samples.first->time) : samples.first->time;
        }
      }
      saved.latest.nodes.push_back(std::move(node));
      if (!node_before.ports.empty()) {
        earlier.nodes.push_back(std::move(node_before));
      }
    }
    saved.earlier = earlier.nodes.empty() ? std::nullopt : std::optional(std::move(earlier));
    return saved;
  }

  std::string_view text_;
  CsvRows rows_;
  std::string_view file_name_;
  std::optional<PortTableHeader> header_;
  std::map<NodeKey, std::map<std::pair<std::optional<int>, std::string>, Samples>> nodes_;
};

}  // namespace

std::optional<char> port_table_separator(std::string_view line) {
  constexpr std::size_t longest_header = 16 * longest_plan_header;  // UFM can export hundreds of counters
  for (const char separator : {',', ';', '\t', '|'}) {
    if (line.size() > longest_header || line.find(separator) == std::string_view::npos) {
      continue;
    }
    if (CsvRows rows(line, separator); rows.next() && PortTableHeader(rows.cells()).is_whole()) {
      return separator;
    }
  }
  return std::nullopt;
}

SavedSweeps parse_port_table(std::string_view text, char separator, std::string_view file_name) {
  return PortTableReader(text, separator, file_name).read();
}

}  // namespace fabric_probe
