#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "record/baseline.hpp"
#include "record/fabric_map.hpp"
#include "record/flow.hpp"
#include "record/inventory.hpp"
#include "record/result.hpp"
#include "record/route.hpp"
#include "record/settings.hpp"
#include "record/snapshot.hpp"
#include "record/thresholds.hpp"

namespace fabric_probe {

/// A port's flap count at the end of an earlier run.
struct PortHistory {
  std::uint64_t guid = 0;
  std::string boot_id;
  std::uint64_t link_downs = 0;
  UtcTime seen;
};

struct EarlierFault;  // record/repair.hpp
struct SwitchSweep;   // record/switch_sweep.hpp

/// Everything known before the first node answers. With it, the record alone reproduces the verdict.
struct RunHeader {
  Source source = Source::measured;
  std::string tool_version;
  UtcTime started;
  std::vector<std::string> command;
  ProbeSettings settings;
  Thresholds thresholds;
  std::optional<Baseline> baseline;  // as given; diagnosis decides whether it applies
  std::vector<PortHistory> earlier_ports;
  std::vector<std::shared_ptr<const EarlierFault>> earlier_faults;  // of the links named by --link
};

/// One rail port and its cable.
struct Link {
  NodeIndex node = 0;
  PortIndex port = 0;
  int rail = 0;           // whom it is paired with
  int position_rail = 0;  // what its place in the node says; differs where its subnet is another rail's
  std::optional<SwitchPort> switch_port;
  std::vector<PlanLabel> labels;
};

enum class Moment { start, end };
constexpr auto spellings(Moment) {
  return std::array{"start", "end"};
}

struct TakenSnapshot {
  NodeIndex node = 0;
  Moment moment = Moment::start;
  NodeSnapshot snapshot;
};

struct LostNode {
  NodeIndex node = 0;
  Seconds at{0};
  std::string reason;
};

enum class Ending { completed, out_of_time, interrupted };
constexpr auto spellings(Ending) {
  return std::array{"completed", "out-of-time", "interrupted"};
}

struct RunEnd {
  Ending ending = Ending::completed;
  Seconds elapsed{0};
  std::optional<StartUpTimes> start_up;
};

/// The raw facts of a run. Its lists only ever grow, which lets the journal append them as they arrive.
struct RunRecord {
  RunHeader header;
  std::vector<NodeInventory> nodes;  // one lost before discovery has only its host name
  std::vector<Link> links;
  std::vector<SwitchLink> switch_links;  // of the map, or as read from the switches
  std::vector<TracedRoute> routes;
  std::vector<TakenSnapshot> snapshots;
  std::vector<std::shared_ptr<const SwitchSweep>> switch_sweeps;  // one at the start pairs with the next
  std::vector<FlowSample> flows;                                  // plain writes only
  std::vector<SpecialFlow> special_flows;
  std::vector<LostNode> lost_nodes;
  std::optional<RunEnd> end;  // absent while running, and where the first rank died

  const NodeInventory& node_of(LinkIndex link) const { return nodes[links[link].node]; }
  const PortInventory& port_of(LinkIndex link) const { return node_of(link).ports[links[link].port]; }

  /// "host:device:port". An imported endpoint is a node with one unnamed port, and keeps its name.
  std::string link_id(LinkIndex link) const {
    const PortInventory& port = port_of(link);
    const std::string& host = node_of(link).host;
    return port.device.empty() ? host : host + ":" + port.device + ":" + std::to_string(port.number);
  }
};

}  // namespace fabric_probe
