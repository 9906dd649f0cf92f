// The output of ibqueryerrors, which lists only the counters that exceed their thresholds.
//
//   Errors for 0x2c903000000a0 "leaf1"
//      GUID 0x2c903000000a0 port 33: [SymbolErrorCounter == 17] [LinkDownedCounter == 1]
//          Link info:      2  33[  ] ==( 4X 106.25 Gbps Active/  LinkUp)==>  0x0002c903000000b0  5  1[  ] "spine1" ( )
//   ## Summary: 4 nodes checked, 1 bad nodes found

#include <fmt/format.h>

#include "probes/switches/sweep_formats.hpp"
#include "support/text.hpp"
#include "topology/maps/discovered_cables.hpp"
#include "topology/maps/link_info.hpp"
#include "topology/maps/map_text.hpp"

namespace fabric_probe {
namespace {

/// "[SymbolErrorCounter == 17]" or, among the thresholds, "[SymbolErrorCounter = 10]". False where one is not whole.
bool read_bracketed_counts(LineScanner scanner, PortCounts& counts) {
  while (!scanner.rest().empty()) {
    LineScanner inside(scanner.enclosed('[', ']').value_or(""));
    const auto count = count_titled(inside.word());
    const auto value = inside.take("==") || inside.take("=") ? inside.number() : std::nullopt;
    if (!value) {
      return false;
    }
    if (count) {
      counts.*count->member = *value * count->unit;
    }
  }
  return true;
}

class QueryErrorsReader {
 public:
  QueryErrorsReader(std::string_view text, std::string_view file_name) : lines_(text, file_name, "output") {}

  SwitchSweep read() {
    while (lines_.next()) {
      LineScanner scanner(lines_.text());
      if (scanner.take("Errors for")) {
        open_node(scanner);
      } else if (scanner.take("Data Counters for")) {
        throw lines_.error("this holds data counters only; run ibqueryerrors without --counters");
      } else if (scanner.take("GUID")) {
        add_port(scanner);
      } else if (scanner.take("Link info:")) {
        add_link(scanner.rest());
      } else if (scanner.take("##")) {
        read_summary(scanner);
      }
    }
    if (!has_last_line_) {
      throw lines_.error("the output is truncated: it lacks the end of the summary that ibqueryerrors prints last");
    }
    finish();
    return std::move(sweep_);
  }

 private:
  void open_node(LineScanner& scanner) {
    if (has_last_line_) {
      throw lines_.error("a second run of ibqueryerrors starts here; give the earlier one as --before");
    }
    const bool is_switch = scanner.rest().starts_with("0x") && scanner.number(16);
    const std::string_view quoted = scanner.rest();
    if (quoted.size() < 2 || !quoted.starts_with('"') || !quoted.ends_with('"')) {
      throw lines_.unreadable("a node's heading");
    }
    heading_ = SweptNode{.kind = is_switch ? NodeKind::network_switch : NodeKind::adapter,
                         .name = std::string(quoted.substr(1, std::min(quoted.size() - 2, longest_map_name)))};
  }

  void add_port(LineScanner& scanner) {
    const auto guid = scanner.number(16);
    const bool is_sum = scanner.take("port") && scanner.take("ALL");
    const auto number = is_sum ? 0 : scanner.number();
    SweptPort port;
    if (!heading_ || !guid || !number || *number > highest_ib_port || !scanner.take(":") ||
        !read_bracketed_counts(scanner, port.counts)) {
      throw lines_.unreadable("a port's counters");
    }
    has_port_ = *number != 0;  // port 0 is the switch's own processor
    if (has_port_) {
      if (sweep_.nodes.empty() || sweep_.nodes.back().guid != *guid) {
        sweep_.nodes.push_back(*heading_);
        sweep_.nodes.back().guid = *guid;
      }
      port.number = static_cast<int>(*number);
      sweep_.nodes.back().ports.push_back(std::move(port));
    }
  }

  void add_link(std::string_view text) {
    auto line = parse_link_info_line(text);
    if (!line) {
      throw lines_.unreadable("a port's link");
    }
    if (has_port_) {
      SweptPort& port = sweep_.nodes.back().ports.back();
      line->port.counts = port.counts;
      port = std::move(line->port);
    }
  }

  void read_summary(LineScanner& scanner) {
    if (scanner.take("Thresholds:")) {
      read_bracketed_counts(scanner, unlisted_);
    } else if (scanner.take("Suppressed:")) {
      has_last_line_ = true;
      while (!scanner.rest().empty()) {
        if (const auto count = count_titled(scanner.word())) {
          unlisted_.*count->member = std::nullopt;
        }
      }
    } else if (const auto number = scanner.number(); number && scanner.take("ports checked")) {
      sweep_.ports_checked = *number;
    } else if (number && scanner.take("PMA query failures")) {
      sweep_.omissions.push_back(fmt::format("{} queries of ibqueryerrors failed, and it does not say which", *number));
    }
  }

  void finish() {
    for (SweptNode& node : sweep_.nodes) {
      for (SweptPort& port : node.ports) {
        for (const PortCountInfo& count : port_count_table) {
          auto& value = port.counts.*count.member;
          value = value ? value : unlisted_.*count.member;
        }
      }
    }
    sweep_.unlisted_counts = sweep_.omissions.empty() ? std::optional(unlisted_) : std::nullopt;
  }

  MapLines lines_;
  SwitchSweep sweep_;
  std::optional<SweptNode> heading_;
  PortCounts unlisted_{.symbol_errors = 0,
                       .receive_errors = 0,
                       .integrity_errors = 0,
                       .link_recoveries = 0,
                       .link_downs = 0,
                       .transmit_discards = 0};
  bool has_port_ = false;
  bool has_last_line_ = false;
};

}  // namespace

bool is_query_errors_line(std::string_view line) {
  return line.starts_with("Errors for 0x") || line.starts_with("Errors for \"") ||
         line.starts_with("Data Counters for 0x") ||
         (line.starts_with("## Summary:") && line.find("nodes checked") != std::string_view::npos);
}

SwitchSweep parse_query_errors(std::string_view text, std::string_view file_name) {
  return QueryErrorsReader(text, file_name).read();
}

}  // namespace fabric_probe
