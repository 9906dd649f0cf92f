// iblinkinfo's output: a heading for each node and a line for each port. With --line, the lines stand alone.
//
//   Switch: 0x0002c903000000a0 leaf1:
//      2    7[  ] ==( 4X   106.25 Gbps Active/  LinkUp)==>    3    1[  ] "n01 mlx5_0" ( )
//      2    8[  ] ==(                Down/ Polling)==>             [  ] "" ( )

#include "topology/maps/link_info.hpp"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "support/text.hpp"
#include "topology/maps/discovered_cables.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

constexpr std::uint64_t most_lanes = 12;
constexpr int most_ports_of_an_adapter = 2;

/// "4X".
std::optional<int> lanes_in(std::string_view word) {
  const auto lanes = word.ends_with('X') ? parse_unsigned(word.substr(0, word.size() - 1)) : std::nullopt;
  return lanes && *lanes <= most_lanes ? std::optional(static_cast<int>(*lanes)) : std::nullopt;
}

/// "4X 106.25 Gbps Active/  LinkUp". Returns the rate of one lane.
std::optional<Gbps> read_link_state(std::string_view text, SweptPort& port) {
  const auto says = [&](std::string_view word) { return text.find(word) != std::string_view::npos; };
  port.state = says("Down/")     ? PortState::down
               : says("Active/") ? PortState::active
               : says("Armed/")  ? PortState::armed
               : says("Init")    ? PortState::init
                                 : PortState::unknown;
  port.disabled = says("Disabled");
  LineScanner words(text);
  port.lanes = lanes_in(words.word());
  const auto lane_rate = infiniband_lane_rate(words.word());
  port.rate = rate_of_lanes(port.lanes, lane_rate);
  return lane_rate;
}

/// "(Could be 4X Could be 106.25 Gbps)", or "( )".
std::optional<Gbps> possible_rate_in(std::string_view remark, std::optional<int> lanes, std::optional<Gbps> lane_rate) {
  for (LineScanner words(remark.substr(1, remark.size() - 2)); !words.rest().empty();) {
    const std::string_view word = words.word();
    lanes = std::max(lanes, lanes_in(word));
    lane_rate = lane_rate ? std::max(lane_rate, infiniband_lane_rate(word)) : std::nullopt;
  }
  return rate_of_lanes(lanes, lane_rate);
}

std::uint64_t take_link_info_guid(LineScanner& scanner) {
  return scanner.rest().starts_with("0x") ? scanner.number(16).value_or(0) : 0;
}

/// "3    1[  ]".
bool take_lid_and_port(LineScanner& scanner, std::uint64_t& lid, std::optional<int>& port) {
  lid = scanner.number().value_or(0);
  const auto number = scanner.number();
  port = number && *number <= highest_ib_port ? std::optional(static_cast<int>(*number)) : std::nullopt;
  return scanner.enclosed('[', ']') && port;
}

/// Names are not escaped, so one runs from the first quote to the last.
std::optional<std::string_view> take_link_info_name(LineScanner& scanner) {
  const std::string_view text = scanner.rest();
  const std::size_t last = text.rfind('"');
  if (!text.starts_with('"') || last == 0) {
    return std::nullopt;
  }
  scanner = LineScanner(text.substr(last + 1));
  return trim(text.substr(1, std::min(last - 1, longest_map_name)));
}

class LinkInfoReader {
 public:
  LinkInfoReader(std::string_view text, std::string_view file_name) : lines_(text, file_name, "output") {
    sweep_.file = file_name;
  }

  SwitchSweep read() {
    while (lines_.next()) {
      LineScanner scanner(lines_.text());
      if (lines_.text().find("] ==") != std::string_view::npos) {
        add_port();
      } else if (scanner.take("Switch:")) {
        open_node(NodeKind::network_switch, scanner);
      } else if (scanner.take("CA:") || scanner.take("Router:")) {
        open_node(NodeKind::adapter, scanner);
      } else if (lines_.stops_inside({"switch:", "ca:"}) || (lines_.is_unterminated() && scanner.number(16))) {
        throw lines_.truncated("a line");
      }
    }
    if (heading_ && !heading_has_port_) {
      throw lines_.truncated("a node's list of ports");
    }
    identify_peers();
    return std::move(sweep_);
  }

 private:
  void open_node(NodeKind kind, LineScanner& scanner) {
    const std::uint64_t guid = kind == NodeKind::network_switch ? take_link_info_guid(scanner) : 0;
    std::string_view name = scanner.rest();
    if (!name.ends_with(':') || (kind == NodeKind::network_switch && guid == 0)) {
      throw lines_.unreadable("a node's heading");
    }
    name.remove_suffix(1);
    heading_ = SweptNode{kind, guid, std::string(trim(name.substr(0, longest_map_name)))};
    heading_has_port_ = false;
  }

  void add_port() {
    auto line = parse_link_info_line(lines_.text());
    const std::uint64_t guid = !line ? 0 : line->guid != 0 || !heading_ ? line->guid : heading_->guid;
    if (guid == 0) {
      throw lines_.unreadable("a port's line under a Switch or CA heading");
    }
    const auto [entry, is_new] = index_of_guid_.try_emplace(guid, sweep_.nodes.size());
    if (is_new) {
      sweep_.nodes.push_back(heading_.value_or(SweptNode{.name = std::string(line->name)}));
      sweep_.nodes.back().guid = guid;
      const auto [namesake, is_first] =
          index_of_address_.try_emplace({line->lid, sweep_.nodes.back().name}, entry->second);
      namesake->second = is_first ? namesake->second : std::nullopt;
    }
    std::vector<SweptPort>& ports = sweep_.nodes[entry->second].ports;
    peers_.push_back({entry->second, ports.size(), line->peer_lid});
    ports.push_back(std::move(line->port));
    heading_has_port_ = true;
  }

  /// The usual layout gives a far end's LID and name, and neither layout says what it is.
  void identify_peers() {
    for (SweptNode& node : sweep_.nodes) {
      if (node.kind == NodeKind::unknown) {  // each port of an adapter has a GUID of its own
        const bool is_switch = node.ports.size() > 1 || node.ports.front().number > most_ports_of_an_adapter;
        node.kind = is_switch ? NodeKind::network_switch : NodeKind::adapter;
      }
    }
    for (const auto& [node, port, lid] : peers_) {
      auto& peer = sweep_.nodes[node].ports[port].peer;
      if (!peer) {
        continue;
      }
      const auto by_guid = index_of_guid_.find(peer->guid);
      const auto by_address = index_of_address_.find({lid, peer->place.switch_name});
      const auto listed = by_guid != index_of_guid_.end()                            ? std::optional(by_guid->second)
                          : by_address != index_of_address_.end() && peer->guid == 0 ? by_address->second
                                                                                     : std::nullopt;
      const bool seems_a_switch = peer->place.port > most_ports_of_an_adapter ||
                                  peer->place.switch_name.starts_with("MF0;") ||
                                  sweep_.nodes[node].kind == NodeKind::adapter;
      peer->guid = listed ? sweep_.nodes[*listed].guid : peer->guid;
      peer->kind = listed ? sweep_.nodes[*listed].kind : seems_a_switch ? NodeKind::network_switch : NodeKind::adapter;
    }
  }

  struct PeerMention {
    std::size_t node;
    std::size_t port;
    std::uint64_t lid;
  };

  MapLines lines_;
  SwitchSweep sweep_;
  std::optional<SweptNode> heading_;
  bool heading_has_port_ = false;
  std::unordered_map<std::uint64_t, std::size_t> index_of_guid_;
  std::map<std::pair<std::uint64_t, std::string>, std::optional<std::size_t>> index_of_address_;  // absent: several
  std::vector<PeerMention> peers_;
};

}  // namespace

std::optional<LinkInfoLine> parse_link_info_line(std::string_view line) {
  const std::size_t opening = line.find("==(");
  const std::size_t closing = line.find(")==>", opening);
  if (closing == std::string_view::npos) {
    return std::nullopt;
  }
  LinkInfoLine parsed;
  LineScanner near_end(line.substr(0, opening));
  parsed.guid = take_link_info_guid(near_end);
  parsed.name = take_link_info_name(near_end).value_or("");
  if (!take_lid_and_port(near_end, parsed.lid, parsed.port.number)) {
    return std::nullopt;
  }
  const auto lane_rate = read_link_state(line.substr(opening + 3, closing - opening - 3), parsed.port);
  LineScanner far_end(line.substr(closing + 4));
  SweptPeer peer{.guid = take_link_info_guid(far_end)};
  const bool has_peer = take_lid_and_port(far_end, parsed.peer_lid, peer.place.port);
  const auto name = take_link_info_name(far_end);
  const std::string_view remark = far_end.rest();
  if (name == "Port not available" && !has_peer) {
    return parsed;
  }
  if (!name || !remark.starts_with('(') || !remark.ends_with(')')) {
    return std::nullopt;
  }
  if (has_peer) {
    peer.place.switch_name = *name;
    parsed.port.peer = std::move(peer);
    parsed.port.possible_rate = possible_rate_in(remark, parsed.port.lanes, lane_rate);
  }
  return parsed;
}

bool is_link_info_line(std::string_view line) {
  return line.starts_with("Switch: 0x") || (line.starts_with("CA: ") && line.ends_with(':')) ||
         parse_link_info_line(line);
}

SwitchSweep parse_link_info(std::string_view text, std::string_view file_name) {
  return LinkInfoReader(text, file_name).read();
}

FabricMap map_of_sweep(const SwitchSweep& sweep) {
  DiscoveredCables cables;
  for (const SweptNode& node : sweep.nodes) {
    for (const SweptPort& port : node.ports) {
      if (!port.peer || !port.number || !port.peer->place.port) {
        continue;
      }
      const SweptPeer& peer = *port.peer;
      cables.connect({node.kind == NodeKind::adapter, node.guid, *port.number, node.guid, node.name},
                     {peer.kind == NodeKind::adapter, peer.guid, *peer.place.port, peer.guid, peer.place.switch_name},
                     port.rate);
    }
  }
  return cables.map();
}

}  // namespace fabric_probe
