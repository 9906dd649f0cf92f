#pragma once

#include <optional>
#include <string>
#include <vector>

#include "probes/phy/module_memory.hpp"
#include "record/pci.hpp"

// Read-only questions to the kernel about a network interface. Each throws std::system_error.

namespace fabric_probe {

/// Absent for an interface that is not a PCI function's, such as a bond.
std::optional<PciAddress> interface_pci_address(const std::string& netdev);

/// What `ethtool -S` prints. Needs no privilege.
std::vector<Statistic> interface_statistics(const std::string& netdev);

/// By ethtool's netlink family, or by ioctl before Linux 5.13. Needs CAP_NET_ADMIN.
std::string read_module_span(const std::string& netdev, const MemorySpan& span);

}  // namespace fabric_probe
