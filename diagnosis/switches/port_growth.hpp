#pragma once

#include <optional>
#include <string>

#include "diagnosis/switches/swept_cables.hpp"

namespace fabric_probe {

/// Two readings of one fabric, or only the later.
struct SweepPair {
  const SwitchSweep* before = nullptr;
  const SwitchSweep* after = nullptr;
  bool covers_the_map = false;  // ibqueryerrors checked at least as many ports as the map has

  std::optional<Seconds> interval() const;
};

/// What one port counted between the readings.
struct PortGrowth {
  PortCounts grown;       // absent where that cannot be told
  PortCounts undated;     // counts above zero that have no earlier reading
  std::string blindness;  // why growth that matters could have been missed

  /// Symbols or packets that arrived damaged. One event may move several counters.
  std::optional<std::uint64_t> damage() const;
};

PortGrowth growth_at(const SweptEnd& end, const SweepPair& sweeps);

/// "symbol_error +17, link_downed +1", of the counts that tell of trouble. `sign` stands before each number.
std::string list_error_counts(const PortCounts& counts, std::string_view sign);

}  // namespace fabric_probe
