#pragma once

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "probes/node.hpp"
#include "probes/routes/tracer.hpp"
#include "probes/sim/counter_bank.hpp"
#include "probes/sim/fabric.hpp"
#include "probes/sim/routers.hpp"
#include "probes/sim/traffic.hpp"

namespace fabric_probe::sim {

struct Clock {
  Seconds now{0};
  std::optional<Seconds> first_flow;

  /// The time by which faults are set; negative before the first flow.
  Seconds since_first_flow() const { return first_flow ? now - *first_flow : Seconds{-0.5}; }
};

/// One node's steps. Each end of a flow works out the whole flow from the two addresses, so the ends need not share
/// a process.
class SimulatedNode final : public Node {
 public:
  SimulatedNode(const Fabric& fabric, const Clock& clock, Traffic& traffic, int node);

  NodeInventory discover(const DiscoverRequest& request) override;
  NodeSnapshot snapshot(const SnapshotRequest& request) override;
  std::vector<PreparedEnd> prepare(const PrepareRequest& request) override;
  std::vector<ConnectedEnd> connect(const ConnectRequest& request) override;
  std::vector<MeasuredEnd> measure(const MeasureRequest& request) override;
  std::vector<FinishedEnd> finish(const FinishRequest& request) override;
  std::vector<Trace> trace(const TraceRequest& request) override;

  /// Before `measure`: adds the flows that this node sends.
  void offer(const MeasureRequest& request, Traffic& traffic) const;
  /// How long its steps have taken since the last call.
  Seconds take_time() { return std::exchange(took_, Seconds{0}); }
  /// Whether it has stopped answering by the time that much more has passed.
  bool silent_after(Seconds wait) const;

 private:
  struct Adapter {
    PortId id;
    CounterBank counters;
    bool has_sent = false;
    bool carried_flow = false;
    bool carried_host_flow = false;
    EthernetCounters ethernet{};
  };

  struct End {
    Flow flow;
    FlowRole role = FlowRole::sender;
    PortIndex port = 0;
    bool prepared = false;
    bool connected = false;
    CounterBank::Values opening{};
    FlowKind kind = FlowKind::write;
    std::vector<EthernetCount> port_counts;

    Terminal& own() { return role == FlowRole::sender ? flow.sender : flow.receiver; }
    Terminal& peer() { return role == FlowRole::sender ? flow.receiver : flow.sender; }
  };

  std::optional<FlowFailure> refusal(const FlowEnd& wanted) const;
  PreparedEnd open(const FlowEnd& wanted, End& end) const;
  MeasuredEnd run(End& end);
  void sample_hops(int position, std::vector<HopSample>& hops) const;

  const Fabric& fabric_;
  const Clock& clock_;
  Traffic& traffic_;
  int node_;
  Flow usual_flow_;                // what the settings say
  std::vector<Adapter> adapters_;  // by PortIndex
  std::vector<bool> selected_;
  std::vector<bool> gpu_used_;
  std::vector<End> ends_;
  Tracer tracer_;
  IcmpBuckets icmp_buckets_;
  Seconds took_{0};
};

}  // namespace fabric_probe::sim
