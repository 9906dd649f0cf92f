#pragma once

#include <span>
#include <vector>

#include "record/run_record.hpp"

namespace fabric_probe {

inline constexpr int no_subnet = -1;
inline constexpr int no_rail = -1;

/// A rail port while rails are being matched.
struct RailPort {
  PortIndex index = 0;
  const PortInventory* port = nullptr;
  int subnet = no_subnet;  // numbered in the order of their names
  int position = no_rail;
  int rail = no_rail;
};

/// One node's, in bus order.
using RailPorts = std::vector<RailPort>;

/// Sets every `position`, and returns how many there are. The commonest layout numbers them; other layouts are lined
/// up with it.
int assign_positions(std::span<const NodeInventory> nodes, std::span<RailPorts> ports, int subnet_count);

}  // namespace fabric_probe
