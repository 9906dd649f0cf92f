#pragma once

#include "record/settings.hpp"
#include "topology/machine.hpp"

namespace fabric_probe {

/// Finds the GPUs, gives each its nearest port, and decides what every port is for.
NodeMap map_machine(Machine machine, const DiscoverySettings& settings);

}  // namespace fabric_probe
