// ibnetdiscover's usual layout: a record for each node, with a line for each of its cabled ports.
//
//   Switch 41 "S-b8599f0300fc6de4"   # "leaf1" enhanced port 0 lid 13 lmc 0
//   [23] "H-ec0d9a03007d7d0a"[1](ec0d9a03007d7d0a)   # "n1 HCA-1" lid 9 4xEDR

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>
#include <unordered_set>

#include "support/text.hpp"
#include "topology/maps/discovered_cables.hpp"
#include "topology/maps/formats.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

bool is_record_preamble(std::string_view line) {
  constexpr std::array keys{"vendid=", "devid=", "sysimgguid=", "switchguid=", "caguid=", "rtguid="};
  return std::ranges::any_of(keys, [&](const char* key) { return line.starts_with(key); });
}

/// Takes the node's type and its number of ports.
bool take_record_opening(LineScanner& scanner) {
  return (scanner.take("Switch") || scanner.take("Ca") || scanner.take("Hca") || scanner.take("Rt")) &&
         scanner.number();
}

/// A shell's prompt may open with a bracket too.
bool is_port_line(std::string_view line) {
  LineScanner scanner(line);
  return scanner.take("[") && scanner.number() && (scanner.rest().empty() || scanner.take("]"));
}

/// "S-b8599f0300fc6de4", in its quotes.
std::optional<DiscoveredEnd> take_node_id(LineScanner& scanner) {
  const std::string_view id = scanner.enclosed('"', '"').value_or("");
  const auto guid = id.size() > 2 && id[1] == '-' ? parse_unsigned(id.substr(2), 16) : std::nullopt;
  return guid ? std::optional(DiscoveredEnd{.is_adapter = id[0] == 'H', .node_guid = *guid}) : std::nullopt;
}

/// "[23]", then "[ext 5]" in a chassis and "(GUID)" on an adapter.
bool take_port(LineScanner& scanner, DiscoveredEnd& end) {
  const auto port = parse_unsigned(scanner.enclosed('[', ']').value_or(""));
  if (!port || *port > highest_ib_port) {
    return false;
  }
  end.port = static_cast<int>(*port);
  scanner.enclosed('[', ']');
  end.port_guid = parse_unsigned(scanner.enclosed('(', ')').value_or(""), 16).value_or(0);
  return true;
}

/// Descriptions are not escaped, and may hold quotes and '#'.
std::string_view description_in(std::string_view comment) {
  const std::size_t first = comment.find('"');
  const std::size_t last = comment.rfind('"');
  return first == last ? std::string_view() : comment.substr(first + 1, last - first - 1);
}

/// Whether the comment runs as far as the link's speed: "4xHDR".
bool reaches_link_speed(std::string_view comment) {
  const std::string_view tail = comment.substr(comment.rfind('"') + 1);
  return tail.find("DR") != std::string_view::npos || tail.find("???") != std::string_view::npos;
}

std::optional<Gbps> link_rate_in(std::string_view comment) {
  std::optional<Gbps> rate;
  for (LineScanner words(comment.substr(comment.rfind('"') + 1)); !rate && !words.rest().empty();) {
    rate = discovered_rate(words.word());
  }
  return rate;
}

class NodeRecordReader {
 public:
  NodeRecordReader(std::string_view text, std::string_view file_name) : lines_(text, file_name) {}

  void read(MapFile& file) {
    while (lines_.next()) {
      read_line();
    }
    check_last_record();
    file.map = cables_.map();
    const auto unrecorded = static_cast<std::size_t>(
        std::ranges::count_if(mentioned_, [&](std::uint64_t node) { return !recorded_.contains(node); }));
    if (unrecorded > 0) {
      file.warnings.push_back(
          fmt::format("holds part of the fabric only: it mentions {} without a record", count_of(unrecorded, "node")));
    }
  }

 private:
  void read_line() {
    const std::string_view line = lines_.text();
    if (LineScanner scanner(line); take_record_opening(scanner)) {
      open_record(scanner);
    } else if (is_record_preamble(line)) {
      node_.reset();
    } else if (is_port_line(line)) {
      read_port_line();
    } else if (lines_.stops_inside({"[", "vendid="})) {
      throw lines_.truncated("a line");
    }
  }

  void open_record(LineScanner& scanner) {
    node_ = take_node_id(scanner);
    if (!node_) {
      throw lines_.unreadable("a node's heading, which has its GUID");
    }
    cables_.describe(node_->node_guid, description_in(scanner.rest()));
    recorded_.insert(node_->node_guid);
    listed_ports_.clear();
  }

  void read_port_line() {
    if (!node_) {
      throw lines_.error("the map is truncated or damaged: no Switch or Ca line stands above this port");
    }
    LineScanner scanner(lines_.text());
    DiscoveredEnd near_end = *node_;
    auto far_end = take_port(scanner, near_end) ? take_node_id(scanner) : std::nullopt;
    if (!far_end || !take_port(scanner, *far_end) || (!scanner.rest().empty() && !scanner.take("#"))) {
      throw lines_.unreadable("a port's line");
    }
    const std::string_view comment = scanner.rest();
    const bool ends_in_quotes = std::ranges::count(comment, '"') == 1 && lines_.is_last();
    if (ends_in_quotes || (lines_.is_unterminated() && had_speeds_ && !reaches_link_speed(comment))) {
      throw lines_.truncated("a port's line");
    }
    had_speeds_ = reaches_link_speed(comment);
    cables_.describe(far_end->node_guid, description_in(comment));
    cables_.connect(near_end, *far_end, link_rate_in(comment));
    listed_ports_.insert(near_end.port);
    mentioned_.insert(far_end->node_guid);
    mentioned_ports_.emplace_back(far_end->node_guid, far_end->port);
  }

  /// A cut between two records leaves a true map of less; a cut inside one leaves a node that lacks cables.
  void check_last_record() const {
    if (!node_) {
      throw lines_.truncated("the lines that open a node's record");
    }
    const bool is_lone_adapter = node_->is_adapter && recorded_.size() == 1;  // run on a port with no link
    const bool lacks_port = std::ranges::any_of(mentioned_ports_, [&](const auto& port) {
      return port.first == node_->node_guid && !listed_ports_.contains(port.second);
    });
    if (lacks_port || (listed_ports_.empty() && !is_lone_adapter)) {
      throw lines_.truncated(fmt::format("the record of node {:#018x}", node_->node_guid));
    }
  }

  MapLines lines_;
  DiscoveredCables cables_;
  std::optional<DiscoveredEnd> node_;  // whose record is open
  std::set<int> listed_ports_;         // in that record
  bool had_speeds_ = false;
  std::unordered_set<std::uint64_t> recorded_;
  std::unordered_set<std::uint64_t> mentioned_;
  std::vector<std::pair<std::uint64_t, int>> mentioned_ports_;
};

}  // namespace

bool is_node_record_line(std::string_view line) {
  LineScanner scanner(line);
  return is_record_preamble(line) || (take_record_opening(scanner) && scanner.take("\""));
}

void read_node_records(std::string_view text, MapFile& file) {
  NodeRecordReader(text, file.name).read(file);
}

}  // namespace fabric_probe
