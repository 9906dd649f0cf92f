#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "record/inventory.hpp"
#include "record/result.hpp"
#include "support/input.hpp"

namespace fabric_probe::sim {

inline constexpr std::size_t scenario_limit_bytes = mebibyte;

/// The ports that a fault names: those that match every member that is set.
struct Place {
  std::optional<int> node;
  std::optional<int> rail;
  std::optional<int> leaf;  // within `rail`

  bool within_a_host() const { return node.has_value(); }
};

/// The PCIe links round one adapter, which shares a switch with its GPU.
enum class Hop { adapter, gpu, uplink };
constexpr auto spellings(Hop) {
  return std::array{"adapter", "gpu", "uplink"};
}

struct FaultKind;

struct Fault {
  const FaultKind* kind = nullptr;
  Place place;
  Place with;  // the other end of a pair or a swap
  Direction direction = Direction::both;
  double value = 0;
  Seconds at{0};         // after the first flow starts
  bool earlier = false;  // before this run
  double chance = 0.5;
  Hop hop = Hop::uplink;
  std::string name;
  std::string text;
};

struct Scenario {
  int nodes = 48;
  int rails = 8;
  Gbps link_rate{400};
  int nodes_per_leaf = 16;
  int uplinks_per_leaf = 16;
  double noise = 0.003;
  std::uint64_t seed = 1;
  LinkLayer link_layer = LinkLayer::infiniband;
  int storage_ports = 0;
  bool gpus = true;
  bool root = false;
  bool virtual_machines = false;
  bool heavy_tail = false;
  bool fabric_map = true;
  bool adaptive_routing = false;
  bool isolated_rails = false;
  bool subnet_per_rail = false;
  bool shared_pcie_uplink = false;
  std::vector<Fault> faults;

  int leaves_per_rail() const { return (nodes + nodes_per_leaf - 1) / nodes_per_leaf; }
};

/// Throws InputError, naming the file, line and cause.
Scenario parse_scenario(std::string_view json, std::string_view file_name);

std::string host_name(int node);
std::string device_name(int rail);
std::string leaf_name(int rail, int leaf);

}  // namespace fabric_probe::sim
