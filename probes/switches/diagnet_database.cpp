// ibdiagnet2.db_csv: tables between START_NAME and END_NAME, each with its header first.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "probes/switches/sweep_formats.hpp"
#include "support/csv_text.hpp"
#include "support/text.hpp"
#include "topology/maps/discovered_cables.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

constexpr std::uint64_t diagnet_switch_type = 2;
constexpr std::uint64_t diagnet_disabled_state = 3;

/// PortInfo's masks in one number: the first speeds in the lowest byte, the extended ones in the next, XDR in the top.
SpeedMasks diagnet_speeds(std::uint64_t packed) {
  constexpr std::uint64_t fdr10 = 1U << 16;
  constexpr std::uint32_t qdr = 4;  // the same nominal rate
  return {static_cast<std::uint32_t>(packed & 0xff) | ((packed & fdr10) != 0 ? qdr : 0),
          static_cast<std::uint32_t>(packed >> 8 & 0xff), packed >> 24 != 0};
}

class DiagnetReader {
 public:
  DiagnetReader(std::string_view text, std::string_view file_name) : rows_(text, ','), file_name_(file_name) {}

  SavedSweeps read() {
    while (rows_.next()) {
      const std::string& first = rows_.cells().front();
      if (first.starts_with("START_")) {
        check_table_is_closed();
        table_ = first.substr(6, longest_map_name);
        titles_.clear();
      } else if (!table_.empty() && first == "END_" + table_) {
        table_.clear();
      } else if (!table_.empty() && titles_.empty() && !first.empty()) {
        titles_ = rows_.cells();
        figures_.emplace(titles_);
        columns_.clear();
      } else if (!table_.empty() && !first.empty()) {
        read_row();
      }
    }
    check_table_is_closed();
    return sweeps();
  }

 private:
  using PortKey = std::pair<std::uint64_t, int>;  // the node's GUID, and the port

  struct Node {
    NodeKind kind = NodeKind::unknown;
    std::string name;
  };
  struct Port {
    SweptPort swept;
    std::uint64_t port_guid = 0;
    std::uint64_t offered_widths = 0;
    SpeedMasks offered_speeds;
    std::optional<PortKey> peer;
    std::optional<PortCounts> change;
  };

  InputError error(std::string_view cause) const { return {file_name_, rows_.line(), cause}; }

  void check_table_is_closed() const {
    if (!table_.empty()) {
      throw error(
          fmt::format("the file is truncated: the table {0} has no END_{0}; save the whole of it again", table_));
    }
  }

  const std::string* cell(std::string_view titles) {
    const auto [column, is_new] = columns_.try_emplace(titles);
    if (is_new) {
      column->second = column_titled(titles_, titles);
    }
    return column->second ? &rows_.cells()[*column->second] : nullptr;
  }

  std::optional<std::uint64_t> number(std::string_view titles) {
    const std::string* text = cell(titles);
    return text == nullptr ? std::nullopt : parse_table_count(*text);
  }

  std::uint64_t needed_number(std::string_view titles) {
    const auto value = number(titles);
    if (!value) {
      throw error(fmt::format("this row of the table {} has no {}", table_, split(titles, ' ').front()));
    }
    return *value;
  }

  PortKey port_key(std::string_view guid_titles = "nodeguid", std::string_view port_titles = "portnum portnumber") {
    const std::uint64_t port = needed_number(port_titles);
    if (port > highest_ib_port) {
      throw error(fmt::format("{} is not the number of an InfiniBand port", port));
    }
    return {needed_number(guid_titles), static_cast<int>(port)};
  }

  void read_row() {
    constexpr std::array tables{"NODES", "PORTS", "LINKS", "PM_INFO", "PM_DELTA", "PHY_DB16"};
    if (std::ranges::count(tables, table_) == 0) {
      return;
    }
    if (rows_.cells().size() < titles_.size()) {
      throw error("the file is truncated or damaged: this row has fewer cells than its table's header");
    }
    if (table_ == "NODES") {
      const std::string* name = cell("nodedesc");
      nodes_[needed_number("nodeguid")] = {
          number("nodetype") == diagnet_switch_type ? NodeKind::network_switch : NodeKind::adapter,
          name == nullptr ? "" : name->substr(0, longest_map_name)};
    } else if (table_ == "LINKS") {
      const PortKey one = port_key("nodeguid1", "portnum1");
      const PortKey other = port_key("nodeguid2", "portnum2");
      ports_[one].peer = other;
      ports_[other].peer = one;
    } else if (table_ == "PORTS") {
      read_port_info(ports_[port_key()]);
    } else if (table_ == "PHY_DB16") {
      read_error_rates(ports_[port_key()].swept);
    } else {
      read_counts(ports_[port_key()]);
    }
  }

  void read_port_info(Port& port) {
    port.port_guid = number("portguid").value_or(0);
    port.swept.state = infiniband_port_state(number("portstate").value_or(0));
    port.swept.disabled = number("portphystate") == diagnet_disabled_state;
    if (port.swept.state != PortState::down) {
      port.swept.lanes = infiniband_lanes(number("linkwidthactv").value_or(0));
      port.swept.rate =
          rate_of_lanes(port.swept.lanes, diagnet_speeds(number("linkspeedactv").value_or(0)).fastest_lane());
      port.offered_widths = number("linkwidthen").value_or(0) & number("linkwidthsup").value_or(0);
      port.offered_speeds = diagnet_speeds(number("linkspeeden").value_or(0) & number("linkspeedsup").value_or(0));
    }
  }

  /// Each is a coefficient and a negative power of ten.
  void read_error_rates(SweptPort& port) {
    const auto rate = [&](std::string_view coefficient_title, std::string_view exponent_title) {
      const auto coefficient = number(coefficient_title);
      const auto exponent = number(exponent_title);
      const double value = coefficient && exponent > 0U
                               ? static_cast<double>(*coefficient) * std::pow(10.0, -static_cast<double>(*exponent))
                               : 2;
      return value <= 1 ? std::optional(value) : std::nullopt;
    };
    port.raw_ber = rate("field12", "field13");
    port.effective_ber = rate("field14", "field15");
    port.symbol_ber = rate("field16", "field17");
  }

  void read_counts(Port& port) {
    SweptPort figures;
    if (const auto column = figures_->read(rows_.cells(), figures)) {
      throw error(fmt::format("'{:.80}' is not a value for {:.80}", rows_.cells()[*column], titles_[*column]));
    }
    (table_ == "PM_INFO" ? port.swept.counts : port.change.emplace()) = figures.counts;
  }

  SweptNode node_of(const PortKey& key) {
    const Node& node = nodes_[key.first];
    const std::uint64_t port_guid = node.kind == NodeKind::adapter ? ports_.at(key).port_guid : 0;
    return {node.kind, port_guid != 0 ? port_guid : key.first, node.name};
  }

  static void add_to(SwitchSweep& sweep, SweptNode node, SweptPort port) {
    if (sweep.nodes.empty() || sweep.nodes.back().guid != node.guid) {
      sweep.nodes.push_back(std::move(node));
    }
    sweep.nodes.back().ports.push_back(std::move(port));
  }

  SavedSweeps sweeps() {
    SavedSweeps saved;
    for (auto& [key, port] : ports_) {
      if (key.second == 0) {
        continue;
      }
      port.swept.number = key.second;
      if (port.peer) {
        const SweptNode peer = node_of(*port.peer);
        const Port& far_end = ports_.at(*port.peer);
        port.swept.peer = {peer.kind, peer.guid, {peer.name, port.peer->second}};
        port.swept.possible_rate =
            rate_of_lanes(infiniband_lanes(port.offered_widths & far_end.offered_widths),
                          port.offered_speeds.shared_with(far_end.offered_speeds).fastest_lane());
      }
      if (port.change) {
        SweptPort before = port.swept;
        for (const PortCountInfo& count : port_count_table) {
          const auto change = *port.change.*count.member;
          auto& total = port.swept.counts.*count.member;
          total = std::max(total, change);
          before.counts.*count.member = change ? std::optional(*total - *change) : std::nullopt;
        }
        add_to(saved.earlier ? *saved.earlier : saved.earlier.emplace(), node_of(key), std::move(before));
      }
      add_to(saved.latest, node_of(key), port.swept);
    }
    return saved;
  }

  CsvRows rows_;
  std::string_view file_name_;
  std::string table_;  // empty between tables
  std::vector<std::string> titles_;
  std::map<std::string_view, std::optional<std::size_t>> columns_;  // of this table, by the titles asked for
  std::optional<FigureColumns> figures_;
  std::map<std::uint64_t, Node> nodes_;
  std::map<PortKey, Port> ports_;
};

}  // namespace

bool is_diagnet_database_line(std::string_view line) {
  return line.starts_with("START_") && line.find_first_not_of("ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_,") == line.npos;
}

SavedSweeps parse_diagnet_database(std::string_view text, std::string_view file_name) {
  return DiagnetReader(text, file_name).read();
}

}  // namespace fabric_probe
