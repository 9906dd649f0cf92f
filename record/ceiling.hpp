#pragma once

#include <optional>

#include "record/inventory.hpp"

namespace fabric_probe {

/// The rate after line coding, before packet overhead.
Gbps pcie_line_rate(const PcieLink& link);

/// What RDMA payload can reach across a PCIe link.
Gbps pcie_payload_rate(const PcieLink& link);

/// What both ends of a hop can do.
std::optional<PcieLink> capable_link(const PcieHop& hop);

/// The port's rate less packet headers. Absent for software devices and unknown rates.
std::optional<Gbps> wire_ceiling(const PortInventory& port);

/// The most that a healthy port can carry from host memory: its wire, and on bare metal what its PCIe hops are
/// capable of.
std::optional<Gbps> host_ceiling(const NodeInventory& node, const PortInventory& port);

}  // namespace fabric_probe
