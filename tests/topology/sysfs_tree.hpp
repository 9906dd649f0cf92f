#pragma once

#include <string>
#include <vector>

#include "tests/common/files.hpp"
#include "topology/discover.hpp"

namespace fabric_probe {

struct TreeHca {
  std::string name;
  std::string board = "MT_0000000838";
  std::string link_layer = "InfiniBand";
  std::string rate = "400 Gb/sec (4X NDR)";
  std::string state = "4: ACTIVE";
  std::vector<int> ports{1};
  std::string image_guid;  // unique to the device where empty
  std::string pci_device = "0x1021";
};

inline TreeHca management_hca(std::string name) {
  return {.name = std::move(name),
          .board = "MT_0000000531",
          .link_layer = "Ethernet",
          .rate = "25 Gb/sec (1X EDR)",
          .pci_device = "0x101f"};
}

/// A sysfs tree laid out as the kernel does it. A function is named by its path from the root bus, without domains:
/// "00:01.0/01:00.0/02:00.0/03:00.0" is root port, switch in, switch out and device. Every link starts at Gen5 x16.
class SysfsTree {
 public:
  void add_function(const std::string& path, const std::string& class_code, const std::string& vendor,
                    const std::string& device, int numa_node = 0) const;
  void add_gpu(const std::string& path, int numa_node = 0) const;
  void add_hca(const std::string& path, const TreeHca& hca, int numa_node = 0);
  /// A switch on root bus `bus`, with an adapter at bus + 3 and a GPU at bus + 4.
  void add_pair(int bus, const TreeHca& hca, int numa_node = 0);
  /// Packages of `nodes_per_package` NUMA nodes, one processor each, so that hwloc can read the tree.
  void add_processors(int packages, int nodes_per_package) const;

  /// `which` is "current" or "max".
  void set_link(const std::string& address, const std::string& which, const std::string& speed, int lanes) const;
  /// Configuration space as root sees it, with ACS as the second extended capability.
  void set_acs_control(const std::string& address, std::uint8_t control) const;
  void write(const std::string& relative, const std::string& content) const;
  void write_pci(const std::string& address, const std::string& file, const std::string& content) const;
  void link(const std::string& relative, const std::string& target) const;

  std::string root() const { return folder_.path().string(); }
  NodeInventory discover(DiscoverySettings settings = {}, const Environment& environment = {}) const;

 private:
  ScratchFolder folder_;
  int next_guid_ = 1;
};

/// The path of the device on output `output` (0 to 7) of the switch on root bus `bus`; its own bus is bus + 3 + output.
std::string below_switch(int bus, int output);

/// "mlx5_0 PIX" for each GPU.
std::vector<std::string> gpu_map(const NodeInventory& node);
std::vector<std::string> ports_used_as(const NodeInventory& node, PortUse use);

}  // namespace fabric_probe
