#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "diagnosis/model/parts.hpp"

// What the localiser is told about one way in which flows go wrong. Evidence is counted in nats: the negative natural
// logarithm of the chance that healthy parts would give it.

namespace fabric_probe {

using FlowIndex = std::uint32_t;    // into RunRecord::flows
using SampleIndex = std::uint32_t;  // into Symptom::samples

/// Whether other flows of the probe held this one back.
enum class Contention : std::uint8_t {
  none,
  avoided,  // going by the traces, it shared no cable with them
  possible,
  observed
};

/// With no map: whether its latency is that of one switch, or of more.
enum class Nearness : std::uint8_t { unknown, near, far };

/// How bad some samples are together, on the symptom's own scale, where 0 is healthy.
struct Level {
  double harm = 0;
  double weight = 0;  // samples, or packets

  void add(const Level& more) {
    weight += more.weight;
    harm += weight > 0 ? (more.harm - harm) * more.weight / weight : 0;
  }
};

struct Sample {
  FlowIndex flow = 0;
  std::uint32_t round = 0;
  Route route;
  float harm = 0;
  float weight = 1;
  std::uint32_t flow_label = 0;
  Contention contention = Contention::none;
  bool one_route = false;  // all its queue pairs had the same flow label
  bool isolated = false;   // a retest, with no other traffic near it
  Nearness nearness = Nearness::unknown;
  bool at_receiver = false;  // the receiving port counted the harm as arriving over its own cable
  bool arrived = false;      // it got no reply, though the receiver counted its resends
  bool mirrored = false;     // the second direction of a measurement that had none

  Level level() const { return {harm, weight}; }
};

/// The least harm that matters.
struct Tolerance {
  double one = 0;    // in one link, GPU or node: it must also stand out from the spread of its peers
  double group = 0;  // in many together, where that spread averages out
};

/// A part that is close to the tolerance gets this many retests, which is what lets the tolerance be so low.
inline constexpr std::size_t retests_near_the_tolerance = 8;

enum class Noise : std::uint8_t {
  normal,  // samples scatter around their level
  counts   // events strike at random, so a short flow can be clean by luck
};

/// Whether healthy parts give a bad sample now and then.
enum class Accidents : std::uint8_t {
  measured,  // they do: stalls, collisions, stray bursts of errors. The run shows how often
  rare,      // one that does not repeat is still no finding
  never
};

struct Symptom {
  std::vector<Sample> samples;  // in time order
  Noise noise = Noise::normal;
  Accidents accidents = Accidents::measured;
  double scatter = 0;  // of one sample from host memory, where the noise is normal
  double gpu_scatter = 0;
  Tolerance links;
  Tolerance gpus;
  double route_tolerance = 0;
  double least_events = 0;  // where the noise is counts
  double usual_weight = 1;  // of one sample of the survey
  bool has_direction = true;
  bool spares_switches = false;  // no switch can cause it
  bool lies_in_gpus = false;     // the same routes work from host memory
  /// For rates, by end and then FlowRole: the logarithm of what it should reach. A slower partner hides the rest.
  std::vector<std::array<double, 2>> capacity;
  /// For rates, by end: other flows than these are meant to show its rate, so it needs no sample here.
  std::vector<bool> shown_elsewhere;

  const Tolerance& tolerance(bool of_gpus) const { return of_gpus ? gpus : links; }

  /// The evidence that two levels differ.
  double contrast(const Level& a, const Level& b) const;
  /// The chance that noise alone makes a healthy sample this bad.
  double chance_by_noise(const Sample& sample, bool of_gpus) const;
  /// The least harm that stands out among parts that all have `shared_harm`.
  double stands_out_from(double shared_harm, bool of_gpus) const;
  /// What the mildest of these have in common. A part harms every flow that crosses it, so it can be no worse than
  /// that; the rest were harmed by something else too. Sorts `levels`, which must not be empty.
  Level mildest(std::span<Level> levels) const;
};

/// A yes-or-no symptom, such as a failed flow, with a harm of 1 or 0.
Symptom yes_or_no_symptom(Accidents accidents);

/// The nats that it takes to say which `some` of `all` things were hit.
double cost_of_choosing(std::size_t some, std::size_t all);

}  // namespace fabric_probe
