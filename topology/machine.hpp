#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/node_map.hpp"

namespace fabric_probe {

namespace pci_vendor {
inline constexpr std::uint16_t unknown = 0;
inline constexpr std::uint16_t amd = 0x1002;
inline constexpr std::uint16_t nvidia = 0x10de;
inline constexpr std::uint16_t mellanox = 0x15b3;
inline constexpr std::uint16_t amazon = 0x1d0f;
inline constexpr std::uint16_t habana = 0x1da3;
inline constexpr std::uint16_t intel = 0x8086;
}  // namespace pci_vendor

namespace pci_class {
inline constexpr std::uint16_t ethernet = 0x0200;
inline constexpr std::uint16_t infiniband = 0x0207;
inline constexpr std::uint16_t fabric = 0x0208;
inline constexpr std::uint16_t vga = 0x0300;
inline constexpr std::uint16_t controller_3d = 0x0302;
inline constexpr std::uint16_t other_display = 0x0380;
inline constexpr std::uint16_t old_infiniband = 0x0c06;
inline constexpr std::uint16_t accelerator = 0x1200;
}  // namespace pci_class

struct PciIdentity {
  std::uint16_t class_code = 0;
  std::uint16_t vendor = pci_vendor::unknown;
  std::uint16_t device = 0;
  std::uint16_t subsystem_device = 0;
};

/// "15b3:1021"; empty where the source gives no ids.
std::string to_text(const PciIdentity& identity);
bool is_efa(const PciIdentity& identity);
/// What a function's class says, for sources that do not state the link layer.
LinkLayer link_layer_of(const PciIdentity& identity);
DriverFamily driver_family_of(std::string_view driver_or_device_name);

struct PciFunction {
  PciAddress address;
  PciIdentity identity;
  PciPlace place;
  std::string name;
};

/// An RDMA port, with what is needed to tell what it is for.
struct Adapter {
  PortInventory port;
  PciIdentity identity;
  PciPlace place;
  std::optional<Gbps> pcie_rate;  // the adapter's own link: its best where known, else its present rate
  std::string kind;               // equal for adapters that can do the same; empty where unknown
  std::string physical_port;      // equal for devices that share one cable; empty where unknown
};

/// What a source (this node, an hwloc file, an NCCL file) says, before anything is concluded from it.
struct Machine {
  NodeInventory node;  // without ports and GPUs
  std::vector<PciFunction> functions;
  std::vector<Adapter> adapters;
  std::string layout_file;
};

/// The GPUs among `functions`, leaving out the displays of management controllers.
std::vector<PciFunction> find_gpus(const std::vector<PciFunction>& functions);
GpuVendor gpu_vendor_of(const PciIdentity& identity);
/// The GPU of a Grace superchip, which reaches its CPU over NVLink-C2C.
bool is_on_c2c(const PciIdentity& identity);

/// Functions of one card differ only in the function number.
inline PciAddress slot_of(PciAddress address) {
  address.function = 0;
  return address;
}

/// Larger is nearer: how deep the common ancestor of two places lies.
int closeness(const PciPlace& a, const PciPlace& b);
Distance distance_between(const PciPlace& a, const PciPlace& b);
std::size_t common_bridges(const PciPlace& a, const PciPlace& b);

}  // namespace fabric_probe
