#pragma once

#include <filesystem>
#include <string>

#include "topology/discover.hpp"

namespace fabric_probe {

/// The folder of an RDMA device. A copy of sysfs may have it only under its PCI function.
std::filesystem::path rdma_device_folder(const std::filesystem::path& root, const PortInventory& port);

/// The network of this size that holds the address: "192.0.2.0/24", or the same of IPv6.
std::string network_text(const Gid& gid, int prefix_bits);

/// The network, among this machine's interfaces, that a RoCE GID belongs to: "192.0.2.0/24". Empty where none has it.
std::string local_network_of(const Gid& gid);

/// The half of a GID that names the port.
std::uint64_t interface_id_of(const Gid& gid);

}  // namespace fabric_probe
