#pragma once

#include <iosfwd>

#include "record/node_map.hpp"

namespace fabric_probe {

/// The PCI tree, cut down to GPUs and RDMA ports, then each GPU's port and why the other ports are left out.
void write_topology_table(std::ostream& out, const NodeMap& map, bool colour);

void write_topology_json(std::ostream& out, const NodeMap& map);

}  // namespace fabric_probe
