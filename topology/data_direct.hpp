#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "topology/machine.hpp"

namespace fabric_probe {

/// The second PCI function of each RDMA device that has one, by device name.
using DataDirectPaths = std::map<std::string, PciAddress>;

/// Opens each mlx5 device to ask, unless a capture has the answer. Empty where rdma-core is older than version 54.
DataDirectPaths read_data_direct(const std::filesystem::path& root);

/// Moves each ConnectX-8 to the place of its Data Direct function, through which it reaches its GPU. `query` is
/// called only on a machine that has such a function, and where NCCL_IB_DATA_DIRECT does not turn it off.
void apply_data_direct(Machine& machine, const std::function<DataDirectPaths()>& query);

}  // namespace fabric_probe
