#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "record/fabric_map.hpp"
#include "record/pci.hpp"
#include "record/units.hpp"
#include "support/enum_names.hpp"

namespace fabric_probe {

using NodeIndex = std::uint32_t;  // into RunRecord::nodes
using PortIndex = std::uint16_t;  // into NodeInventory::ports
using GpuIndex = std::uint16_t;   // into NodeInventory::gpus

enum class LinkLayer { infiniband, ethernet, unknown };
constexpr auto spellings(LinkLayer) {
  return std::array{"infiniband", "ethernet", "unknown"};
}

enum class PortState { unknown, down, init, armed, active };
constexpr auto spellings(PortState) {
  return std::array{"unknown", "down", "init", "armed", "active"};
}

enum class DriverFamily { other, mlx5, rxe, bnxt_re, irdma, efa, ionic };
constexpr auto spellings(DriverFamily) {
  return std::array{"other", "mlx5", "rxe", "bnxt_re", "irdma", "efa", "ionic"};
}

/// What a port is for. Only `rail` ports become links; the rest are listed with `PortInventory::use_reason`.
enum class PortUse { rail, not_selected, storage_or_management, nvswitch, duplicate, unusable };
constexpr auto spellings(PortUse) {
  return std::array{"rail", "not-selected", "storage-or-management", "nvswitch", "duplicate", "unusable"};
}

enum class GidType { infiniband, roce_v1, roce_v2 };
constexpr auto spellings(GidType) {
  return std::array{"infiniband", "roce-v1", "roce-v2"};
}

using Gid = std::array<std::uint8_t, 16>;

struct GidEntry {
  int index = 0;
  Gid gid{};
  GidType type = GidType::infiniband;
};

struct PkeyEntry {
  int index = 0;
  std::uint16_t pkey = 0;  // the top bit means full membership
};

/// `backup`: its link is up, and the bond sends nothing over it.
enum class MemberState { active, backup, down };
constexpr auto spellings(MemberState) {
  return std::array{"active", "backup", "down"};
}

using MemberIndex = std::uint8_t;  // into PortInventory::bond_members

/// One of the physical ports, each with its own cable, that a bond's RDMA port stands for.
struct BondMember {
  std::string netdev;
  PciAddress pci;
  MemberState state = MemberState::active;
  std::optional<Gbps> rate;
};

struct PortInventory {
  std::string device;
  int number = 1;
  PortUse use = PortUse::rail;
  std::string use_reason;

  DriverFamily family = DriverFamily::other;
  bool software = false;    // rxe and siw: the stated rate means nothing
  bool supports_rc = true;  // EFA does not
  std::string model;        // the same for peer adapters: board id, else PCI ids
  std::string firmware;
  std::string driver_version;
  std::uint64_t guid = 0;  // of the port; 0 where unknown

  LinkLayer link_layer = LinkLayer::unknown;
  PortState state = PortState::unknown;
  std::string physical_state;  // as the kernel names it: "LinkUp", "Polling", "Disabled"
  std::optional<Gbps> rate;
  std::optional<int> mtu_bytes;
  std::uint32_t lid = 0;
  std::vector<GidEntry> gids;    // the filled entries only
  std::optional<int> gid_index;  // the entry that the job would use
  std::vector<PkeyEntry> pkeys;  // the filled entries only
  std::string subnet;            // IB subnet prefix or IP network; empty where unknown
  std::string netdev;
  std::optional<SwitchPort> neighbour;   // what the port itself says that it is plugged into
  std::vector<BondMember> bond_members;  // in the order that the adapter numbers them; empty unless it is a bond

  std::optional<PciAddress> pci;
  std::optional<PciAddress> data_direct_pci;  // a ConnectX-8's second path to its GPU
  std::vector<PcieHop> data_direct_path;      // from that function up to its root port
  std::optional<int> numa_node;
  std::vector<PcieHop> pcie_path;  // from the adapter up to the root port

  std::optional<Gbps> background_traffic;  // what the port carried before we sent anything
};

inline std::vector<MemberIndex> active_members(const PortInventory& port) {
  std::vector<MemberIndex> members;
  for (std::size_t index = 0; index < port.bond_members.size(); ++index) {
    if (port.bond_members[index].state == MemberState::active) {
      members.push_back(static_cast<MemberIndex>(index));
    }
  }
  return members;
}

enum class GpuVendor { nvidia, amd, other };
constexpr auto spellings(GpuVendor) {
  return std::array{"nvidia", "amd", "other"};
}

enum class Distance { pix, pxb, phb, node, sys };
constexpr auto spellings(Distance) {
  return std::array{"PIX", "PXB", "PHB", "NODE", "SYS"};
}

/// How a GPU's memory is registered for RDMA. `unavailable`: we can drive the GPU, but neither way works.
/// `not_driven`: another vendor, no driver, no CUDA in this build, hidden from the job, or not asked for.
enum class GpuAccess { not_driven, unavailable, dmabuf, peermem };
constexpr auto spellings(GpuAccess) {
  return std::array{"not-driven", "unavailable", "dma-buf", "peermem"};
}

/// `wrong_for_data_direct`: Data Direct needs some ACS bits on and others off, and they are set otherwise.
enum class AcsState { unreadable, direct, redirect, wrong_for_data_direct };
constexpr auto spellings(AcsState) {
  return std::array{"unreadable", "direct", "redirect", "wrong-for-data-direct"};
}

struct GpuInventory {
  PciAddress pci;
  GpuVendor vendor = GpuVendor::nvidia;
  std::string model;  // the same for peer GPUs
  std::optional<int> numa_node;
  bool on_c2c = false;                 // it reaches the CPU over NVLink-C2C, and not over PCIe
  std::optional<PortIndex> port;       // the nearest, even when it is down
  std::vector<PortIndex> other_ports;  // further active ports of the same card, one for each plane of the fabric
  Distance distance = Distance::sys;
  std::vector<PcieHop> pcie_path;               // from the GPU up to the root port
  AcsState acs = AcsState::unreadable;          // over the bridges between the GPU and its port
  std::vector<PciAddress> redirecting_bridges;  // or, under Data Direct, those that are set wrongly

  GpuAccess access = GpuAccess::not_driven;
  std::string access_reason;        // why not driven; when unavailable, the reasons for both ways
  std::optional<Gbps> copy_to_gpu;  // CUDA copies from and to pinned host memory
  std::optional<Gbps> copy_from_gpu;

  bool usable() const { return port && (access == GpuAccess::dmabuf || access == GpuAccess::peermem); }
  bool is_served_by(std::size_t index) const { return port == index || std::ranges::count(other_ports, index) > 0; }
};

/// A PCIe hop, socket link or physical port that cannot carry all of its ports at once, so that they take turns.
struct SharedLimit {
  std::string what;
  Gbps capacity;
  std::vector<PortIndex> ports;
  bool host_memory_only = false;  // GPU traffic turns below it
};

enum class IommuMode { unreadable, off, passthrough, translating };
constexpr auto spellings(IommuMode) {
  return std::array{"unreadable", "off", "passthrough", "translating"};
}

struct NodeInventory {
  std::string host;
  std::string kernel;
  std::string boot_id;
  std::string gpu_driver_version;
  bool virtual_machine = false;  // its PCIe values are made up
  IommuMode iommu = IommuMode::unreadable;
  std::vector<PortInventory> ports;  // by PCI address, then port number
  std::vector<GpuInventory> gpus;    // by PCI address
  std::vector<SharedLimit> shared_limits;
  std::map<std::string, std::string> nccl_settings;  // NCCL_* from nccl.conf, overridden by the environment
  std::optional<std::uint64_t> memlock_limit_bytes;  // absent when nothing limits this process
  bool buffers_shrunk = false;                       // to fit that limit
  std::vector<std::string> warnings;                 // what discovery could not do
  std::optional<Seconds> opening_adapters;           // how long it took; see StartUpTimes
  std::optional<Seconds> opening_gpus;
};

}  // namespace fabric_probe
