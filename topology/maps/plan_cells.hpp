#pragma once

#include <cstddef>
#include <optional>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "record/fabric_map.hpp"

// What the tables that people write about cables have in common.

namespace fabric_probe {

/// "Switch Port" and "switch_port" are both "switchport".
std::string title_letters(std::string_view title);

/// "13", "p13", "Port 13", or "13.0" from a spreadsheet.
std::optional<int> plan_port_number(std::string_view text);

/// By number where the port has one, and otherwise by name.
SwitchPort plan_place(std::string_view switch_name, std::string_view port);

/// The cells of the columns that mean nothing to us, under their titles.
std::vector<PlanLabel> plan_labels(std::span<const std::string> titles, std::span<const std::string> cells,
                                   const std::set<std::size_t>& known_columns);

/// Blank rows, comments, and titles or footers of one cell.
bool is_plan_remark(std::span<const std::string> cells);

/// Keeps a cable once, though a plan may list it from both ends.
class PlannedSwitchLinks {
 public:
  void add(SwitchLink link);
  std::vector<SwitchLink> take() { return std::move(links_); }

 private:
  std::vector<SwitchLink> links_;
  std::set<std::string> ids_;
};

/// Whether a node's description is that of a host's adapter, like "n01 mlx5_0".
bool describes_an_adapter(std::string_view description);

/// One end of a cable, in a plan that does not say which devices are hosts.
struct EdgeEnd {
  std::string device;
  std::string port;
};

struct PlannedEdge {
  EdgeEnd one;
  EdgeEnd other;
  std::vector<PlanLabel> labels;
};

/// Sorts the edges into adapters' cables and switch links. A device is a host if it is among `hosts`, or if all its
/// ports are named as Linux names them.
FabricMap map_of_edges(std::vector<PlannedEdge> edges, const std::set<std::string>& hosts = {});

}  // namespace fabric_probe
