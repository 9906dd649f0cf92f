#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/physical.hpp"

namespace fabric_probe {

struct ErrorFigure {
  std::optional<std::uint64_t> count;
  std::optional<double> rate;
};

/// What a port's receiver counted over one stretch of time, from whichever source has it.
struct ErrorWindow {
  std::string span;  // "during the run", "in the 45 h since the counters were cleared"
  std::optional<double> bits;
  ErrorFigure raw;                  // for each bit, before FEC
  ErrorFigure effective;            // after FEC
  ErrorFigure symbol;               // after link-level resends too
  ErrorFigure frames;               // for each packet: dropped for a bad CRC
  std::vector<double> raw_by_lane;  // counts or rates; only their ratios mean anything
  std::optional<PlrCounts> plr;
  std::optional<Seconds> time;
  std::optional<std::uint64_t> link_downs;
  std::optional<std::uint64_t> link_recoveries;

  bool counts_uncorrected() const { return effective.count || effective.rate || symbol.rate || frames.count; }
  /// With no uncorrected error in n bits, the rate is below 3/n, 19 times in 20.
  std::optional<double> bound() const;
};

/// Since the counters were last cleared. `port_rate` serves where the reading has none.
ErrorWindow errors_since_clear(const PhysicalReading& reading, std::optional<Gbps> port_rate = std::nullopt);
/// A counter that went down was cleared meanwhile, and is left out.
ErrorWindow errors_between(const PhysicalReading& start, const PhysicalReading& end, std::optional<Gbps> port_rate);

/// Lines of evidence; none where nothing was counted.
std::vector<std::string> describe_errors(const ErrorWindow& window);

}  // namespace fabric_probe
