#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "probes/sim/fabric.hpp"
#include "probes/sim/scenario.hpp"

namespace fabric_probe::sim {

struct ValueRange {
  double lowest = 0;
  double highest = 0;
  std::optional<double> fallback;  // absent: the value must be given
  bool whole = false;
};

struct FaultKind {
  std::string_view name;
  std::string_view places;  // the fields that may name its place, and "all" where it may name none
  std::string_view extras;  // its further fields
  std::optional<ValueRange> value;
  /// Called for each port in the fault's place.
  void (*apply)(Host& host, Port& port, const Fault& fault);
  std::string_view names = {};  // what its "name" field may hold; empty allows any
  bool roce_only = false;
};

std::span<const FaultKind> fault_kinds();

/// For the kinds whose places include uplinks and spines.
void apply_to_uplink(Uplink& uplink, const Fault& fault);

/// Whether it is a matter of what was installed or set before the probe started, and so cannot begin in mid-run.
bool precedes_the_run(const FaultKind& kind);

}  // namespace fabric_probe::sim
