#pragma once

#include <span>

#include "diagnosis/flow_causes.hpp"

// Where only GPU memory can fill a cable (see `Layout::cable_gpu`), a slow path to the GPU reads as a slow cable.

namespace fabric_probe {

/// From a GPU to itself, turning round inside its adapter: it crosses the path between them both ways, and no cable.
inline bool is_gpu_trial(const FlowPlan& plan) {
  return plan.sender.gpu && plan.sender == plan.receiver;
}

/// `causes` were found in flows between such GPUs. Asks for a trial on each link that they blame, and on a healthy link
/// as the control. Where only the blamed link's trial is as slow as its flows were, the cause moves to the GPU's path.
/// A cause's `trials` are then these two flows, its own first; they stay empty where the two told nothing.
void tell_gpu_paths_from_cables(Inquiry& inquiry, std::span<FlowCause> causes);

}  // namespace fabric_probe
