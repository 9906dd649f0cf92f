#pragma once

#include <cstdint>
#include <utility>
#include <vector>

#include "diagnosis/model/symptom.hpp"

namespace fabric_probe {

enum class Timing : std::uint8_t {
  steady,
  since,      // it began in mid-run
  at_times,   // in some of its flows
  under_load  // with all rails loaded, and not in isolation
};

enum class Certainty : std::uint8_t {
  minor,      // real, perhaps, but within the tolerance
  dismissed,  // the retests were good
  weak,       // too little evidence to report, and no retest has settled it
  suspected,
  confirmed
};

/// How far the evidence places a cause that may lie inside a host, or on one hop between switches.
enum class Placement : std::uint8_t {
  exact,
  tied,  // every flow of the part is bad, but they all cross a rival too
  open   // the bad flows may all share a stretch between switches
};

/// A part that explains some bad samples.
struct Cause {
  Part part;
  Direction direction = Direction::both;
  Timing timing = Timing::steady;
  std::vector<EndIndex> ends;  // those of the part that are harmed, in order; none for a stretch
  std::size_t judged_ends = 0;
  Level level;
  std::pair<double, double> harm_range;  // of its ends
  SampleIndex onset = 0;
  std::vector<SampleIndex> explained;  // the bad samples that it accounts for
  std::vector<SampleIndex> support;    // those of them that no other cause does, in time order
  std::size_t good_samples = 0;        // that cross it, where it harms only some
  double hit_share = 1;                // of the routes, or flows, that cross it
  double evidence_nats = 0;
  double price_nats = 0;

  std::vector<Part> rivals;  // parts that explain the same samples about as well
  Certainty certainty = Certainty::weak;
  Placement placement = Placement::exact;
  bool is_population = false;  // many hosts that shade into the rest, and so stand for no fault of their own
  std::size_t bad_retests = 0;
  std::size_t good_retests = 0;

  double gain_nats() const { return evidence_nats - price_nats; }
  bool is_reported() const { return certainty >= Certainty::suspected; }
  bool blames_a_host() const { return is_in_a_host(part.kind) && placement == Placement::exact; }
};

}  // namespace fabric_probe
