#pragma once

#include <functional>
#include <span>
#include <vector>

#include "diagnosis/model/cause.hpp"
#include "diagnosis/model/search.hpp"

// The one localiser: it chooses the fewest parts that explain a symptom, says how sure it is of each, and asks for the
// retests that would settle the rest.

namespace fabric_probe {

struct Situation {
  RailOrder rails;                           // empty where samples cannot be repeated: imported pairs, history
  std::span<const std::uint32_t> positions;  // by link: its place in `rails`
  std::function<bool(LinkIndex)> can_retest;
  /// Every flow of the link failed, so a retest with it would give no sample of any other symptom.
  std::function<bool(LinkIndex)> always_fails;
  double confirm_sigmas = 0;
  bool is_urgent = true;  // a job is waiting
  /// With no map, neighbours by name are not on one leaf, and all traffic to a port may take one route.
  bool must_seek_leaf_mates = false;
  bool can_repeat_routes = true;  // not where the switches hash on the queue pair, or route each packet

  bool is_live() const { return !rails.empty(); }
};

/// Gross harm shows in a flow as short as the survey's.
enum class RetestLength : std::uint8_t { brief, full };

/// A flow to run with no other traffic near it.
struct Retest {
  Route route;
  std::uint32_t flow_label = 0;  // repeats an earlier flow's route; 0 draws a new one
  bool one_route = false;
  RetestLength length = RetestLength::brief;
};

struct Localisation {
  std::vector<Cause> causes;
  std::vector<Retest> retests;          // the most harmful causes first
  std::vector<HopIndex> hops_to_trace;  // more routes across these are wanted
  std::vector<EndIndex> uncleared;      // measured bad, and neither blamed nor seen to be good
  std::vector<SampleIndex> accidents;   // gross samples under load that no cause explains
  std::vector<SampleIndex> passed;      // those of them whose retest was good, each followed by that retest
  double least_link_harm = 0;           // that stands out from a typical link
};

Localisation localise(PartGraph& graph, const Symptom& symptom, const Situation& situation);

}  // namespace fabric_probe
