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

/// The host ports that a fault names, or with `spine` the uplinks: those that match every member that is set.
struct Place {
  std::optional<int> node;
  std::optional<int> rail;
  std::optional<int> leaf;   // within `rail`
  std::optional<int> spine;  // within `pod`
  std::optional<int> pod;
  std::optional<int> uplink;  // of `leaf`, or else of `spine`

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
  bool late = false;     // absent until `at`
  double chance = 0.5;
  double uneven = 0;  // the largest share of the harm that a port is spared
  double reach = 1;   // the share of the place's ports that it harms
  double spared = 0;  // of the harm, at the port to which it is being applied
  Hop hop = Hop::uplink;
  std::string name;
  std::string text;
};

/// How a healthy fabric departs from the ideal.
struct Untidiness {
  // The most by which a healthy part lastingly falls short of its rate, as a share.
  double link_spread = 0;
  double gpu_spread = 0;
  double socket_spread = 0;
  Micros latency_spread{0};     // the most that one cable adds
  double background_loss = 0;   // of a flow's packets, on average
  double congestion_ticks = 0;  // per packet, on average
  double bursts_per_s = 0;      // in each flow
  double burst_packets = 20;    // lost in one, on average
  bool noise_shrinks = false;
};

enum class SilentRouters { none, spines, all };
constexpr auto spellings(SilentRouters) {
  return std::array{"none", "spines", "all"};
}

/// How the switches of a RoCE fabric treat a trace.
struct Routers {
  SilentRouters silent = SilentRouters::none;
  bool unnumbered = false;  // they answer from their loopback address
  bool name_ports = false;  // RFC 5837
  bool answer_from_exit = false;
  bool hash_queue_pair = false;
  bool spray = false;  // every packet takes its own route, a trace's too
};

/// How a node is built. docs/simulator.md describes each.
enum class MachineType { h100, b300, gb300 };
constexpr auto spellings(MachineType) {
  return std::array{"h100", "b300", "gb300"};
}

struct Scenario {
  MachineType machine = MachineType::h100;
  int nodes = 48;
  int rails = 8;
  Gbps link_rate{400};
  int nodes_per_leaf = 16;
  int leaves_per_rail = 3;
  int uplinks_per_leaf = 16;
  int cables_per_spine = 1;           // from each leaf
  std::optional<int> leaves_per_pod;  // of each rail; absent in a fabric of two tiers
  int uplinks_per_spine = 1;
  Routers routers;
  Micros switch_latency{0.3};
  double noise = 0.003;
  Untidiness untidy;
  std::uint64_t seed = 1;
  std::uint64_t hardware_seed = 1;  // draws what lasts from one run to the next
  LinkLayer link_layer = LinkLayer::infiniband;
  int storage_ports = 0;
  bool gpus = true;
  bool root = false;
  bool virtual_machines = false;
  bool heavy_tail = false;
  bool fabric_map = true;
  bool scattered = false;
  bool adaptive_routing = false;
  bool destination_routing = false;
  bool isolated_rails = false;
  bool subnet_per_rail = false;
  bool shared_pcie_uplink = false;
  std::vector<Fault> faults;

  int pods() const { return leaves_per_pod ? (leaves_per_rail + *leaves_per_pod - 1) / *leaves_per_pod : 1; }
  int spines_per_pod() const { return uplinks_per_leaf / cables_per_spine; }
};

/// Throws InputError, naming the file, line and cause.
Scenario parse_scenario(std::string_view json, std::string_view file_name);

/// Where each node is plugged in, on every rail: its leaf times `nodes_per_leaf`, plus its port's place on that leaf.
std::vector<int> seats_of(const Scenario& scenario);

std::string host_name(int node);
std::string device_name(int rail);
std::string leaf_name(int rail, int leaf);

}  // namespace fabric_probe::sim
