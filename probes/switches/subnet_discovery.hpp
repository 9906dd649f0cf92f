#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <vector>

#include "record/switch_sweep.hpp"

namespace fabric_probe {

/// How to reach a switch.
struct SwitchAddress {
  int lid = 0;
  std::vector<std::uint8_t> route;  // the port to leave by at each hop, this node's first
};

struct Subnet {
  std::vector<SweptNode> switches;  // with their ports' state and far ends, and no counts
  std::map<std::uint64_t, SwitchAddress> addresses;
  std::map<std::uint64_t, int> adapter_lids;  // by port GUID
  std::uint64_t queries = 0;
};

/// Walks the subnet as ibnetdiscover does, with two queries in flight. Throws ManagementError.
Subnet discover_subnet(const PortInventory& port, std::chrono::steady_clock::time_point deadline);

}  // namespace fabric_probe
