#pragma once

#include <array>
#include <optional>
#include <string>

#include "record/result.hpp"
#include "record/settings.hpp"

namespace fabric_probe {

/// The worst finding against a link in an earlier run.
struct EarlierFault {
  std::string link;
  UtcTime seen;  // when that run started
  FindingCode code = FindingCode::slow;
  Scope scope = Scope::link;
  Severity severity = Severity::fault;
  std::optional<Direction> direction;
  std::string other_end;     // of a bad path
  std::optional<Gbps> rate;  // in the direction and memory that the finding concerns
  Profile profile = Profile::prejob;
  std::string cable_serial;  // empty where it was not read
};

enum class RepairOutcome { fixed, not_fixed, could_not_tell };
constexpr auto spellings(RepairOutcome) {
  return std::array{"fixed", "not-fixed", "could-not-tell"};
}

enum class SerialChange { unknown, same, changed };
constexpr auto spellings(SerialChange) {
  return std::array{"unknown", "same", "changed"};
}

struct RepairCheck {
  EarlierFault earlier;
  RepairOutcome outcome = RepairOutcome::could_not_tell;
  std::string reason;
  SerialChange cable = SerialChange::unknown;
  std::string cable_serial;  // now
};

}  // namespace fabric_probe
