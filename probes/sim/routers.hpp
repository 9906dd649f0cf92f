#pragma once

#include <map>
#include <utility>
#include <vector>

#include "probes/routes/trace_wire.hpp"
#include "probes/sim/routes.hpp"

namespace fabric_probe::sim {

/// For each source and each router or host that has answered it: when that one will have all its six answers again.
using IcmpBuckets = std::map<std::pair<PortId, int>, Seconds>;

/// What a RoCE fabric's switches and hosts do with the packets of one node's trace.
class SimulatedRouters final : public TraceWire {
 public:
  /// `ports` are by PortIndex. `fault_time` is `start` as faults count it.
  SimulatedRouters(const Fabric& fabric, std::vector<PortId> ports, IcmpBuckets& buckets, Seconds start,
                   Seconds fault_time);

  Seconds now() const override { return now_; }
  std::optional<std::string> send(const TracePacket& packet) override;
  std::vector<TraceAnswer> receive(Seconds until) override;

 private:
  std::optional<PortId> owner_of(const Gid& address) const;
  std::optional<Route> route_taken(const TracePacket& packet, PortId from, PortId to, Dice& luck) const;
  std::optional<TraceAnswer> answer_to(const TracePacket& packet, PortId from, PortId to);
  std::optional<TraceAnswer> answer_of_peer(PortId from, PortId to, std::span<const Leg> crossed, Dice& luck);
  std::optional<TraceAnswer> answer_of_router(PortId from, std::span<const Leg> crossed, Dice& luck);
  bool may_answer(PortId source, int answerer);
  bool survives(std::span<const Leg> legs, Dice& luck) const;

  const Fabric& fabric_;
  std::vector<PortId> ports_;
  IcmpBuckets& buckets_;
  Seconds now_;
  Seconds fault_time_;
  std::vector<std::pair<Seconds, TraceAnswer>> on_their_way_;  // the earliest first
};

}  // namespace fabric_probe::sim
