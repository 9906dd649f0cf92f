#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/inventory.hpp"

namespace fabric_probe {

/// What lies above a PCI device. Whatever the source does not say is empty.
struct PciPlace {
  std::optional<int> package;
  std::optional<int> numa_node;
  std::string host_bridge;          // "0000:40"
  std::vector<PciAddress> bridges;  // from the root port down
  bool whole_switches = false;      // NCCL's files name a switch once, where PCI shows a port in and a port out
};

/// A node with the place of each of its devices, from which the tree is drawn.
struct NodeMap {
  NodeInventory node;
  std::vector<PciPlace> port_places;         // one for each of `node.ports`
  std::vector<PciPlace> gpu_places;          // one for each of `node.gpus`
  std::string layout_file;                   // the file that the places came from; empty for the kernel's own tree
  std::optional<std::vector<Cable>> cables;  // all of the fabric map's, where one was given
};

}  // namespace fabric_probe
