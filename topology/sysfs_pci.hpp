#pragma once

#include <filesystem>
#include <span>
#include <vector>

#include "topology/machine.hpp"

namespace fabric_probe {

/// The PCI function that a sysfs folder is, or lies under.
std::optional<PciAddress> enclosing_pci_function(const std::filesystem::path& folder);

std::vector<PciAddress> list_pci_functions(const std::filesystem::path& root);
PciIdentity read_pci_identity(const std::filesystem::path& root, const PciAddress& address);
/// From the device's path and `numa_node` file. Names no package.
PciPlace read_pci_place(const std::filesystem::path& root, const PciAddress& address);
/// A virtual function's physical function, where that is visible.
std::optional<PciAddress> read_physical_function(const std::filesystem::path& root, const PciAddress& address);
std::string read_pci_driver(const std::filesystem::path& root, const PciAddress& address);

/// From the device up to its root port.
std::vector<PcieHop> read_pcie_path(const std::filesystem::path& root, const PciAddress& address);

/// A bridge's ACS control word; 0 where it has no ACS. Absent without root.
std::optional<std::uint16_t> read_acs_control(const std::filesystem::path& root, const PciAddress& bridge);

/// Translating if any of these devices is.
IommuMode read_iommu_mode(const std::filesystem::path& root, std::span<const PciAddress> devices);

}  // namespace fabric_probe
