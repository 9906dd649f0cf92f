#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "probes/sim/fabric.hpp"
#include "record/flow.hpp"

// RoCE's priorities, PFC and ECN, and what an incast does with and without them.

namespace fabric_probe::sim {

struct Flow;
struct Outcome;

/// The senders of each receiver's incast, in one round.
using IncastSenders = std::map<PortId, std::vector<PortId>>;

/// What a flow adds to the Ethernet counters of its two ports.
struct FlowControlEffect {
  Priority sent_on = 0;
  Priority received_on = 0;
  Seconds sender_paused{0};
  Seconds receiver_pausing{0};
  double discarded_share = 0;  // by the receiving adapter
};

/// Changes the outcome of a RoCE flow by what queues on its way do to it. Absent where no RoCE packet crosses a cable.
std::optional<FlowControlEffect> apply_flow_control(const Fabric& fabric, const Flow& flow,
                                                    const IncastSenders& incasts, Outcome& outcome);

/// One port's `ethtool -S` counters.
class EthernetCounters {
 public:
  /// Returns what was added.
  std::vector<EthernetCount> count(const Port& receiver, const FlowControlEffect& effect, const Outcome& outcome,
                                   FlowRole role);
  /// Null on InfiniBand.
  std::shared_ptr<const FlowControlReading> read(const Fabric& fabric, PortId id, Seconds now) const;

 private:
  std::vector<EthernetCount> totals_;
};

}  // namespace fabric_probe::sim
