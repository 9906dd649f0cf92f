#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "record/result.hpp"

// What a technician is to do. Diagnosis decides, and reports print. The findings pointed to are the result's own.

namespace fabric_probe {

enum class RepairKind {
  cable,
  switch_link,
  network_switch,
  adapter,
  missing_device,
  pcie,
  gpu_path,
  node,
  settings,
  path,
  fabric
};
constexpr auto spellings(RepairKind) {
  return std::array{"cable",    "switch-link", "switch",   "adapter", "missing-device", "pcie",
                    "gpu-path", "node",        "settings", "path",    "fabric"};
}

/// One thing to repair. What is unknown is empty.
struct RepairItem {
  RepairKind kind = RepairKind::cable;
  std::string part;
  std::vector<const Finding*> findings;  // the confirmed faults that it would cure
  std::string one_end;
  std::string other_end;  // of a cable
  std::vector<PlanLabel> labels;
  std::string cable_serial;
  std::string adapter_serial;
  std::string chassis_serial;
  std::vector<std::string> check;  // the words of the command that shows whether it is cured
};

/// How to find the part to return, which no measurement can: a cable and the ports at its ends fail alike.
struct TrialPlan {
  std::string deciding;            // the trial that picks the part, and how to read it
  std::vector<std::string> steps;  // in the order to try them
};

/// What `ticket --part` is about.
struct TicketPart {
  RepairKind kind = RepairKind::switch_link;  // a switch link, a switch, or a missing device
  std::string id;
  std::string host;                         // of a missing device
  const SwitchLinkResult* cable = nullptr;  // of a switch link that the result lists
  std::vector<const Finding*> findings;     // that name it, or have it among their candidates; worst first
};

}  // namespace fabric_probe
