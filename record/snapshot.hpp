#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "record/counters.hpp"
#include "record/inventory.hpp"
#include "record/pci.hpp"

namespace fabric_probe {

// Held by pointer: most ports have none, and few files need their definitions.
struct PhysicalReading;     // record/physical.hpp
struct FarEndReading;       // record/far_end.hpp
struct PortDossier;         // record/dossier.hpp
struct FlowControlReading;  // record/flow_control.hpp

struct PortSnapshot {
  PortIndex port = 0;
  PortState state = PortState::unknown;
  std::optional<Gbps> rate;
  CounterSet counters;             // the full set
  std::string no_counters_reason;  // when that is empty
  std::shared_ptr<const PhysicalReading> physical;
  std::shared_ptr<const FarEndReading> far_end;
  std::shared_ptr<const PortDossier> dossier;
  std::shared_ptr<const FlowControlReading> flow_control;
};

/// A node's rail ports and their PCIe hops, with those of its GPUs, at one moment.
struct NodeSnapshot {
  std::vector<PortSnapshot> ports;
  std::vector<HopSample> hops;
};

}  // namespace fabric_probe
