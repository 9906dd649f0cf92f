#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "probes/sim/fabric.hpp"
#include "probes/sim/flow_control.hpp"
#include "record/flow.hpp"

namespace fabric_probe::sim {

/// What both ends know of one end of a flow.
struct Terminal {
  PortId port = 0;
  std::optional<int> gpu;  // its position
  bool routable_gid = true;
  std::uint16_t pkey = 0;
};

struct Flow {
  std::uint64_t id = 0;
  Terminal sender;
  Terminal receiver;
  Seconds duration{0};
  std::optional<std::uint32_t> message_bytes;
  std::optional<int> queue_depth;
  int queue_pairs = 1;
  std::uint32_t label = 0;
  bool one_route = false;
  std::optional<Seconds> patience;  // for the first writes

  bool loops_back() const { return sender.port == receiver.port; }
  /// The small writes, latency test and warm-up before the timed window, as the engine scales them.
  Seconds lead_in() const {
    return Seconds{0.005} + std::min(duration / 10, Seconds{0.5}) + std::min(duration / 20, Seconds{0.1});
  }
};

/// What a flow does, before measurement noise.
struct Outcome {
  std::optional<FlowFailure> failure;  // as the sender sees it
  Gbps rate;
  std::uint32_t message_bytes = 0;
  Seconds active{0};
  Seconds took{0};  // with the ladder, latency test and warm-up
  Micros latency{0};
  double loss = 0;             // share of its data packets
  double timeouts = 0;         // per packet
  double congested_share = 0;  // of the time, spent waiting for the fabric
  double held_back_share = 0;  // or for a slower receiver

  double packets() const;
};

/// What one direction of a cable between switches has carried since the run began.
struct Carried {
  double packets = 0;
  double bytes = 0;
  double lost_packets = 0;  // of those, on this cable
};

/// The flows of one round, and what they take from each other.
class Traffic {
 public:
  explicit Traffic(const Fabric& fabric);

  /// `start` counts from the first flow.
  void begin_round(Seconds start);
  void add(const Flow& flow);
  /// Once every flow of the round has been added.
  Outcome outcome(const Flow& flow) const;

  /// Adds a flow that has run to what its cables have carried. Only InfiniBand's switches are ever asked for that.
  void count(const Flow& flow, const Outcome& outcome);
  Carried carried(Leg leg) const;

  IncastSenders incasts;  // of this round

 private:
  struct Demand {
    Gbps rate;  // what the flow gets alone
    double held_back_share = 0;
  };

  Demand demand(const Flow& flow) const;
  Gbps host_side_rate(const Terminal& end, FlowRole role, Gbps nominal) const;
  Gbps shared_pcie_rate(const Flow& flow) const;
  Gbps contended_rate(const Flow& flow, Gbps alone) const;
  /// What the uplinks carry of a flow between leaves. Without `as_they_are`, no uplink is taken to be slow.
  Gbps uplink_rate(const Flow& flow, Gbps alone, bool as_they_are) const;

  const Fabric& fabric_;
  Seconds start_{0};
  std::vector<float> uplink_load_;      // Gb/s asked of each leg
  std::vector<Carried> carried_;        // by leg
  std::vector<std::uint32_t> on_leaf_;  // flows
  std::vector<int> pcie_load_;          // host-memory flows over each PCIe uplink, each way
};

/// What the sender reports: the outcome, with noise. `disturbed_share` scales this one sample.
FlowMeasurement measurement_of(const Scenario& scenario, const Flow& flow, const Outcome& outcome,
                               double disturbed_share);

}  // namespace fabric_probe::sim
