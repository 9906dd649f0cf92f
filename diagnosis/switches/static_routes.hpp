#pragma once

#include <span>
#include <vector>

#include "record/switch_sweep.hpp"

namespace fabric_probe {

/// The way that the forwarding tables give from one link to another.
struct TableRoute {
  LinkIndex sender = 0;
  LinkIndex receiver = 0;
  std::vector<int> exit_ports;  // of each switch, the sender's leaf first
};

/// The routes that the switches' data counters bear out. None where the flows went another way than the tables say, as
/// under adaptive routing, or where other traffic or an even load leaves that open.
std::vector<TracedRoute> routes_borne_out(const RunRecord& record, const SwitchSweep& before, const SwitchSweep& after,
                                          std::span<const TableRoute> routes);

/// Names the switch ports and switch links that the run's map left out.
void add_swept_cables(const SwitchSweep& sweep, RunRecord& record);

}  // namespace fabric_probe
