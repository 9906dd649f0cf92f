#pragma once

#include <optional>
#include <vector>

#include "diagnosis/inquiry.hpp"
#include "diagnosis/model/cause.hpp"

// What the flows of a run show, as data. diagnosis/describe.cpp puts it into words.

namespace fabric_probe {

enum class SymptomKind {
  loss,
  partition,    // the two ports share no partition key
  gpu_failure,  // GPU memory cannot be read or written
  silence,
  packet_size,  // small writes pass, and full ones do not
  corruption,
  rate,
  latency,
  loopback_rate,
  duplex_rate,
  wrong_gid,   // silence that another GID index cures
  wrong_rail,  // silence on its own rail, and a reply from another
};

FindingCode code_of(SymptomKind symptom);

/// What a rate is compared with.
enum class RateBasis { peers, wire_ceiling, pcie_ceiling, baseline, expected_rate, host_memory };

struct RateReference {
  Gbps rate;
  RateBasis basis = RateBasis::peers;
};

struct FlowCause {
  SymptomKind symptom = SymptomKind::rate;
  Cause cause;
  std::vector<FlowIndex> flows;  // of its support, in time order
  bool has_direction = true;
  std::optional<Gbps> rate;  // what a typical harmed end, or flow, reaches
  std::optional<RateReference> reference;
  std::optional<Micros> usual_latency;
  std::vector<FlowIndex> trials;  // that passed with another GID index, or on another rail
};

/// Flows that were bad with all rails loaded, and good in isolation.
struct Congestion {
  SymptomKind symptom = SymptomKind::rate;
  std::size_t bad_flows = 0;
  std::size_t flows = 0;
  std::vector<FlowIndex> examples;
  std::optional<Part> only_part;  // where one group accounts for most of them
  bool is_worse_than_approved = false;
};

struct FlowDiagnosis {
  std::vector<FlowCause> causes;  // those worth a finding
  std::vector<Congestion> congestion;
  Sensitivity sensitivity;
  double rate_scatter = 0;
  std::optional<double> loaded_share;
};

/// Localises each symptom in turn, from causes to their effects. Adds retests and gaps to the inquiry.
FlowDiagnosis diagnose_flows(Inquiry& inquiry);

}  // namespace fabric_probe
