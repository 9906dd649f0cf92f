#pragma once

#include <memory>

#include "probes/node.hpp"

namespace fabric_probe {

/// This machine, through libibverbs and, where there is one, the CUDA driver. Touches nothing until `discover`.
std::unique_ptr<Node> make_hardware_node();

/// Whether this build was made with the CUDA Toolkit's headers.
bool built_with_gpu_support();

}  // namespace fabric_probe
