#pragma once

#include <optional>

#include "diagnosis/optics/signal.hpp"

// What the adapter's firmware and the module say is wrong, as against what is inferred from light and errors.

namespace fabric_probe {

/// What a status opcode tells.
enum class OpcodeKind {
  cause,       // why there is no light or link
  symptom,     // how far the link got, which darkness may explain
  poor_signal  // the link's error rate, as the firmware sees it
};

struct FirmwareVerdict {
  OpcodeKind kind = OpcodeKind::symptom;
  SignalFault fault;
};

/// Absent where the firmware sees no issue, or has no answer yet.
std::optional<FirmwareVerdict> firmware_verdict(const PhysicalReading& reading);

/// A module that has failed, is held in low power, or has its lasers off. A link that is up rules out the last two.
std::optional<SignalFault> judge_module_state(const ModuleReading& module, bool link_up);

std::optional<SignalFault> judge_temperature(const ModuleReading& module);

}  // namespace fabric_probe
