#include "topology/machine.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fabric_probe {
namespace {

bool is_compute_device(const PciIdentity& identity) {
  const std::uint16_t code = identity.class_code;
  switch (identity.vendor) {
    case pci_vendor::nvidia:
      return code == pci_class::controller_3d || code == pci_class::vga;
    case pci_vendor::amd:
    case pci_vendor::unknown:
      return code == pci_class::controller_3d || code == pci_class::other_display || code == pci_class::accelerator;
    case pci_vendor::intel:
      return code == pci_class::other_display;
    case pci_vendor::habana:
      return code == pci_class::accelerator;
    default:
      return false;
  }
}

/// Radeon cards have the VGA class, and so have the ES1000 and Rage XL chips on older server boards.
bool is_graphics_card(const PciIdentity& identity) {
  const bool server_display = identity.device == 0x515e || identity.device == 0x4752;
  return identity.class_code == pci_class::vga &&
         (identity.vendor == pci_vendor::unknown || (identity.vendor == pci_vendor::amd && !server_display));
}

bool same_host_bridge(const PciPlace& a, const PciPlace& b) {
  return !a.host_bridge.empty() && a.host_bridge == b.host_bridge;
}

bool same_package(const PciPlace& a, const PciPlace& b) {
  return a.package && a.package == b.package;
}

/// A machine without NUMA names no node for either.
bool same_numa_node(const PciPlace& a, const PciPlace& b) {
  return a.numa_node == b.numa_node && (a.numa_node || a.package == b.package);
}

}  // namespace

std::string to_text(const PciIdentity& identity) {
  return identity.vendor == pci_vendor::unknown ? "" : fmt::format("{:04x}:{:04x}", identity.vendor, identity.device);
}

bool is_efa(const PciIdentity& identity) {
  return identity.vendor == pci_vendor::amazon && (identity.device & 0xFFF0) == 0xefa0;
}

LinkLayer link_layer_of(const PciIdentity& identity) {
  if (identity.class_code == pci_class::infiniband || identity.class_code == pci_class::old_infiniband) {
    return LinkLayer::infiniband;
  }
  return identity.class_code == pci_class::ethernet && !is_efa(identity) ? LinkLayer::ethernet : LinkLayer::unknown;
}

DriverFamily driver_family_of(std::string_view driver_or_device_name) {
  constexpr std::array<std::pair<std::string_view, DriverFamily>, 8> prefixes{{{"mlx5", DriverFamily::mlx5},
                                                                               {"rxe", DriverFamily::rxe},
                                                                               {"bnxt", DriverFamily::bnxt_re},
                                                                               {"irdma", DriverFamily::irdma},
                                                                               {"i40", DriverFamily::irdma},
                                                                               {"ice", DriverFamily::irdma},
                                                                               {"ionic", DriverFamily::ionic},
                                                                               {"efa", DriverFamily::efa}}};
  for (const auto& [prefix, family] : prefixes) {
    if (driver_or_device_name.starts_with(prefix)) {
      return family;
    }
  }
  return DriverFamily::other;
}

std::vector<PciFunction> find_gpus(const std::vector<PciFunction>& functions) {
  std::vector<PciFunction> gpus;
  std::ranges::copy_if(functions, std::back_inserter(gpus), is_compute_device, &PciFunction::identity);
  if (gpus.empty()) {
    std::ranges::copy_if(functions, std::back_inserter(gpus), is_graphics_card, &PciFunction::identity);
  }
  return gpus;
}

GpuVendor gpu_vendor_of(const PciIdentity& identity) {
  if (identity.vendor == pci_vendor::nvidia) {
    return GpuVendor::nvidia;
  }
  return identity.vendor == pci_vendor::amd ? GpuVendor::amd : GpuVendor::other;
}

bool is_on_c2c(const PciIdentity& identity) {
  // GH200 (three), GB200, GB300 and GB10, as the kernel's nvgrace-gpu driver lists them.
  constexpr auto superchips = std::to_array<std::uint16_t>({0x2342, 0x2345, 0x2348, 0x2941, 0x31c2, 0x2e12});
  return identity.vendor == pci_vendor::nvidia && std::ranges::count(superchips, identity.device) > 0;
}

std::size_t common_bridges(const PciPlace& a, const PciPlace& b) {
  return static_cast<std::size_t>(std::ranges::mismatch(a.bridges, b.bridges).in1 - a.bridges.begin());
}

int closeness(const PciPlace& a, const PciPlace& b) {
  if (const std::size_t shared = common_bridges(a, b); shared > 0) {
    return 3 + static_cast<int>(shared);
  }
  if (!same_numa_node(a, b)) {
    return same_package(a, b) ? 1 : 0;
  }
  return same_host_bridge(a, b) ? 3 : 2;
}

Distance distance_between(const PciPlace& a, const PciPlace& b) {
  if (const std::size_t shared = common_bridges(a, b); shared > 0) {
    const std::size_t within_one_switch = a.whole_switches ? 0 : 1;
    return std::max(a.bridges.size(), b.bridges.size()) - shared <= within_one_switch ? Distance::pix : Distance::pxb;
  }
  constexpr std::array by_closeness{Distance::sys, Distance::node, Distance::node, Distance::phb};
  return by_closeness.at(static_cast<std::size_t>(closeness(a, b)));
}

}  // namespace fabric_probe
