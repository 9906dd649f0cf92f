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

/// Whether RDMA between the GPU and the port crosses this hop of the GPU's path. It turns at the switch that the two
/// share, and reaches a GPU that is attached by NVLink-C2C through the CPU without touching its PCIe link.
bool carries_gpu_flows(const PcieHop& hop, const GpuInventory& gpu, const PortInventory& port);

/// The most that the port can carry from a GPU on its own PCIe switch, where that is more than from host memory: an
/// 800G adapter has a Gen6 path to its GPU, and a Gen5 path to the CPU. Only that GPU can then fill the cable.
std::optional<Gbps> gpu_ceiling_above_host(const NodeInventory& node, const PortInventory& port,
                                           const GpuInventory& gpu);

/// Whether any GPU that the port serves has such a ceiling.
bool needs_gpu_to_fill_cable(const NodeInventory& node, PortIndex port);

}  // namespace fabric_probe
