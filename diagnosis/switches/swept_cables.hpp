#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "record/switch_sweep.hpp"

// The ports of one or two sweeps, joined into cables and matched with the map.

namespace fabric_probe {

struct SweptEnd {
  NodeKind kind = NodeKind::unknown;  // unknown only for a far end that nothing names
  SwitchLinkEnd where;                // a switch as the map names it, or an adapter's description
  const SweptPort* before = nullptr;
  const SweptPort* after = nullptr;
  std::string unread_reason;
};

struct SweptCable {
  std::array<SweptEnd, 2> ends;  // an adapter is the second
  std::string id;                // of the switch link, or of the host's link
  std::string host;
  std::optional<Gbps> planned_rate;
  std::vector<PlanLabel> labels;
  bool is_planned = false;
  std::string against_the_plan;  // what the map has in its place

  bool is_of_a_host() const { return ends[1].kind == NodeKind::adapter; }
  SwitchLink as_switch_link() const;
};

/// The cables point into the sweeps. `before` may be null.
std::vector<SweptCable> join_swept_ports(const SwitchSweep* before, const SwitchSweep& after, const FabricMap& plan);

/// The run's links and switch links.
FabricMap plan_of_run(const RunRecord& record);

}  // namespace fabric_probe
