#pragma once

#include <vector>

#include "diagnosis/flow_causes.hpp"

namespace fabric_probe {

/// Silence alone never means a bad cable. Asks for the trials that tell why an active port reaches nobody: other GID
/// indices, and the rails of its node's other silent ports. A cause whose trial has passed changes its symptom.
void explain_silence(Inquiry& inquiry, std::vector<FlowCause>& causes);

}  // namespace fabric_probe
