#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "diagnosis/optics/signal.hpp"

// The rules for one port's physical layer, which saved files and live runs share.

namespace fabric_probe {

// The error rates before FEC at which module datasheets specify links with these codes.
inline constexpr double rs544_highest_raw_ber = 2.4e-4;
inline constexpr double rs528_highest_raw_ber = 5e-5;

struct PortEvidence {
  const PhysicalReading* latest = nullptr;
  const ModuleReading* module = nullptr;
  std::vector<ErrorWindow> windows;  // during the run where two readings exist, then since the counters were cleared
  bool from_run = false;             // older errors may then date from bring-up, or from the cable before this one

  const ErrorWindow* during_run() const { return windows.size() > 1 ? &windows.front() : nullptr; }
};

/// The gravest fault, and among equals the one nearest to the cause. Its statement also gives those that add to it.
std::optional<SignalFault> judge_port(const PortEvidence& port, const Thresholds& limits, LinkProof proof);

/// Lines of evidence: the module, its light, the errors and the firmware's verdict.
std::vector<std::string> describe_port(const PortEvidence& port);

/// What several links with such a fault do; it follows "16 links".
std::string_view plural_statement(FindingCode code);

}  // namespace fabric_probe
