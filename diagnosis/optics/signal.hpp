#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "diagnosis/optics/error_window.hpp"
#include "record/result.hpp"
#include "record/thresholds.hpp"

namespace fabric_probe {

/// What one port's physical layer shows to be wrong.
struct SignalFault {
  FindingCode code = FindingCode::weak_signal;
  Severity severity = Severity::suspect;
  std::optional<Direction> direction;
  std::string statement;  // follows the link's id: "receives no light on lane 3"
  std::string remedy;
  CauseClass cause_class = CauseClass::hardware;
  bool names_cause = true;  // false for errors and link-downs, which any part of the link could cause
};

/// Whether the port was seen to carry traffic as its peers do. Dark lanes are then not the ones that it uses.
enum class LinkProof { none, works };

/// What the lanes' light shows. Each window is tried for the rule that ties errors to a dim lane.
std::vector<SignalFault> judge_light(const ModuleReading& module, std::span<const ErrorWindow> windows,
                                     const Thresholds& limits, LinkProof proof);

/// Errors that survive correction, with no lane to blame.
std::optional<SignalFault> judge_errors(const ErrorWindow& window, const Thresholds& limits);

/// Lines of evidence: its identity and its lanes' power.
std::vector<std::string> describe_module(const ModuleReading& module);

}  // namespace fabric_probe
