#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/counters.hpp"
#include "record/inventory.hpp"
#include "record/pci.hpp"

namespace fabric_probe {

struct PortSnapshot {
  PortIndex port = 0;
  PortState state = PortState::unknown;
  std::optional<Gbps> rate;
  CounterSet counters;             // the full set
  std::string no_counters_reason;  // when that is empty
};

/// A node's rail ports and their PCIe hops, with those of its GPUs, at one moment.
struct NodeSnapshot {
  std::vector<PortSnapshot> ports;
  std::vector<HopSample> hops;
};

}  // namespace fabric_probe
