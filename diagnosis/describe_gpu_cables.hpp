#pragma once

#include "diagnosis/flow_causes.hpp"

namespace fabric_probe {

/// For a slow link or GPU path where only GPU memory can fill the cable: adds what tells the cable from the paths
/// inside the host. Returns true where that clears the cable, and then sets the next step.
bool describe_gpu_cable(const Inquiry& inquiry, const FlowCause& found, Finding& finding);

}  // namespace fabric_probe
