#include "record/ceiling.hpp"

#include <algorithm>

namespace fabric_probe {
namespace {

const std::vector<PcieHop>& path_towards_gpus(const PortInventory& port) {
  return port.data_direct_pci ? port.data_direct_path : port.pcie_path;
}

bool has_hop(const std::vector<PcieHop>& path, const PcieHop& hop) {
  return std::ranges::find(path, hop.lower, &PcieHop::lower) != path.end();
}

}  // namespace

Gbps pcie_line_rate(const PcieLink& link) {
  const double speed = link.gigatransfers_per_s;
  // 8b/10b up to Gen2, 128b/130b up to Gen5, then 256-byte flits that hold 242 bytes of packets.
  const double coding = speed < 8 ? 0.8 : speed < 64 ? 128.0 / 130 : 242.0 / 256;
  return {speed * link.lanes * coding};
}

Gbps pcie_payload_rate(const PcieLink& link) {
  constexpr double payload_bytes = 256;  // the usual MaxPayload
  constexpr double overhead_bytes = 24;  // header with a 64-bit address, sequence number, framing and CRC
  return pcie_line_rate(link) * (payload_bytes / (payload_bytes + overhead_bytes));
}

std::optional<PcieLink> capable_link(const PcieHop& hop) {
  if (!hop.lower_max || !hop.upper_max) {
    return std::nullopt;
  }
  return PcieLink{std::min(hop.lower_max->gigatransfers_per_s, hop.upper_max->gigatransfers_per_s),
                  std::min(hop.lower_max->lanes, hop.upper_max->lanes)};
}

std::optional<Gbps> wire_ceiling(const PortInventory& port) {
  if (port.software || !port.rate) {
    return std::nullopt;
  }
  const double header_bytes = port.link_layer == LinkLayer::ethernet ? 82 : 26;  // RoCE v2 with preamble and gap
  const double mtu_bytes = port.mtu_bytes.value_or(4096);
  return *port.rate * (mtu_bytes / (mtu_bytes + header_bytes));
}

std::optional<Gbps> host_ceiling(const NodeInventory& node, const PortInventory& port) {
  std::optional<Gbps> ceiling = wire_ceiling(port);
  if (!ceiling || node.virtual_machine) {
    return ceiling;
  }
  for (const PcieHop& hop : port.pcie_path) {
    if (const auto capable = capable_link(hop)) {
      ceiling = std::min(*ceiling, pcie_payload_rate(*capable));
    }
  }
  return ceiling;
}

bool carries_gpu_flows(const PcieHop& hop, const GpuInventory& gpu, const PortInventory& port) {
  return gpu.distance <= Distance::pxb ? !has_hop(path_towards_gpus(port), hop) : !gpu.on_c2c;
}

std::optional<Gbps> gpu_ceiling_above_host(const NodeInventory& node, const PortInventory& port,
                                           const GpuInventory& gpu) {
  constexpr double clearly_above = 1.05;  // the ceilings are only a model
  std::optional<Gbps> ceiling = wire_ceiling(port);
  if (!ceiling || gpu.distance > Distance::pxb) {
    return std::nullopt;
  }
  if (node.virtual_machine) {  // its links are made up, but Data Direct exists because the other path is slower
    return port.data_direct_pci ? ceiling : std::nullopt;
  }
  const Gbps least = *host_ceiling(node, port) * clearly_above;
  const std::vector<PcieHop>& adapter_path = path_towards_gpus(port);
  for (const auto& [own, other] :
       {std::pair(&gpu.pcie_path, &adapter_path), std::pair(&adapter_path, &gpu.pcie_path)}) {
    for (const PcieHop& hop : *own) {
      if (const auto capable = capable_link(hop); capable && *ceiling > least && !has_hop(*other, hop)) {
        ceiling = std::min(*ceiling, pcie_payload_rate(*capable));
      }
    }
  }
  return *ceiling > least ? ceiling : std::nullopt;
}

bool needs_gpu_to_fill_cable(const NodeInventory& node, PortIndex port) {
  return std::ranges::any_of(node.gpus, [&](const GpuInventory& gpu) {
    return gpu.is_served_by(port) && gpu_ceiling_above_host(node, node.ports[port], gpu);
  });
}

}  // namespace fabric_probe
