#pragma once

#include <span>
#include <string_view>

#include "tests/runner/machines/built_node.hpp"

namespace fabric_probe {

/// A kind of node, built from its makers' public descriptions and not from a capture of one.
struct BuiltMachine {
  std::string_view name;
  void (*build)(BuiltNode& node);
  std::size_t gpus = 8;
  std::size_t links = 8;
  std::size_t excluded_ports = 0;
  double line_gbps = 400;
  bool has_nvidia_gpus = true;
};

std::span<const BuiltMachine> built_machines();
const BuiltMachine& built_machine(std::string_view name);

}  // namespace fabric_probe
