#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "diagnosis/switches/port_growth.hpp"

// What is wrong with each cable, as data. cable_findings.cpp puts it into words.

namespace fabric_probe {

enum class CableTrouble {
  down,
  disabled,
  not_active,
  miscabled,
  flapping,
  low_rate,
  damage,
  error_rate,
  discards,
  old_counts
};

struct CableFault {
  CableTrouble trouble = CableTrouble::down;
  Severity severity = Severity::note;
  std::array<bool, 2> seen_at{};  // by end
  std::optional<Gbps> due_rate;   // of a low rate
  std::string_view due_rate_source;
};

struct JudgedCable {
  SweptCable cable;
  std::array<PortGrowth, 2> growth;
  std::array<std::optional<double>, 2> loss;  // damage for each packet that the end received, or could have
  std::optional<CableFault> fault;            // the one that explains most
  bool was_read = false;

  /// The later reading of whichever end has one.
  const SweptPort* port() const { return cable.ends[0].after != nullptr ? cable.ends[0].after : cable.ends[1].after; }
  LinkStatus status() const;
};

struct JudgedCables {
  std::vector<JudgedCable> cables;
  std::size_t counting_ports = 0;  // whose growth is known
  std::size_t damaged_ports = 0;
  double usual_damage = 0;
  bool is_damage_everywhere = false;
};

JudgedCables judge_cables(std::vector<SweptCable> cables, const SweepPair& sweeps, const Thresholds& limits);

}  // namespace fabric_probe
