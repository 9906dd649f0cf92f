#pragma once

#include <optional>
#include <span>
#include <vector>

#include "diagnosis/flow_causes.hpp"

// Each symptom turns the flows that are not set aside into samples on its own scale of harm, and measures what healthy
// parts do. None of them looks for a culprit.

namespace fabric_probe {

/// Harm is errors per packet.
Symptom loss_symptom(const Inquiry& inquiry);

/// A flow failed in this way, or got past it. It has no samples where none failed.
Symptom failure_symptom(const Inquiry& inquiry, SymptomKind kind);

/// Harm is the logarithm of the expected rate over the measured one.
struct Rates {
  /// What links, or GPUs, of one kind should reach.
  struct Peers {
    std::vector<EndIndex> ends;
    std::optional<Gbps> typical;  // absent where none of them met a partner as fast
    Gbps expected;                // the typical rate, or more where an outside figure asks for more
    std::optional<RateReference> outside;
  };

  Symptom symptom;
  std::vector<Peers> peers;
  std::vector<std::uint32_t> peers_of;  // by end
  std::optional<double> link_spread;    // of the logarithms of healthy ends' rates; absent where none was measured
  std::optional<double> gpu_spread;

  EndIndex slower_end_of(const Route& route) const;
  /// One end is compared with its peers, where they are faster, and a wider part with an outside figure.
  RateReference reference_of(EndIndex end, Direction direction, bool is_one_host) const;
  /// The least share of its rate that a typical end must lose to be found, even if it was among the faster ones.
  std::optional<double> least_found(double least_harm, bool of_gpus) const;
};

/// `cable_gpus`: the flows between GPUs that stand in for host memory (see `Layout::cable_gpu`), taken as flows between
/// their links. `usual`: all others.
enum class RateFlows { usual, cable_gpus };

/// Leaves out the flows that `earlier` causes have slowed by resends. For the usual flows, adds the groups of peers to
/// the inquiry's graph.
Rates rate_symptom(Inquiry& inquiry, std::span<const FlowCause> earlier, RateFlows flows = RateFlows::usual);

/// Flows that turn round inside one adapter, where a link has no partner. Harm is as for rates.
Symptom loopback_symptom(const Inquiry& inquiry);
/// Flows beside the opposite flow of the same pair. Harm is as for rates.
Symptom duplex_symptom(const Inquiry& inquiry);

/// Harm is 1 at the least latency that is high, and grows with its logarithm.
struct Latencies {
  Symptom symptom;
  std::vector<Micros> usual;  // by link, through one switch
};
Latencies latency_symptom(const Inquiry& inquiry);

/// Adds a sample of the flow. One that has no direction is added both ways, and the symptom then has none either.
void add_sample(const Inquiry& inquiry, Sample sample, Symptom& symptom);

}  // namespace fabric_probe
