#pragma once

#include <memory>
#include <string>

#include "probes/ethernet/interface_query.hpp"
#include "probes/gpu/cuda.hpp"
#include "probes/node.hpp"
#include "topology/discover.hpp"

namespace fabric_probe {

class Verbs;

/// What a hardware node stands on, sysfs aside. Tests put doubles here.
struct Hardware {
  std::shared_ptr<Verbs> verbs;
  std::string cuda_library = cuda_driver_library;
  Environment environment;
  std::size_t payload_bytes = std::size_t{4} << 20;  // of each buffer
  InterfaceQuery ask_interface;                      // empty: Ethernet flow control is not read
};

std::unique_ptr<Node> make_hardware_node(Hardware hardware);

}  // namespace fabric_probe
