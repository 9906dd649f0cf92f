#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "record/switch_sweep.hpp"

namespace fabric_probe {

/// No safe rate is published. OpenSM's own performance manager keeps 500 queries in flight, and we keep one.
inline constexpr double most_switch_queries_per_s = 4000;

struct SweepScope {
  std::vector<std::vector<std::uint64_t>> rails;  // the port GUIDs of a job's links; empty for the whole fabric
  std::string hca_filter;                         // the ports of this node through which to ask
};

struct AdapterPair {
  std::uint64_t sender_guid = 0;
  std::uint64_t receiver_guid = 0;
};

/// The port by which each switch sends a packet on, from the sender's leaf to the receiver's. Empty where unknown.
using ForwardingPath = std::vector<int>;

/// The seam to a fabric's switches. It only reads, and returns by the limit with whatever it has.
class SwitchCollector {
 public:
  virtual ~SwitchCollector() = default;

  /// What fails is among the sweep's omissions.
  virtual SwitchSweep sweep(const SweepScope& scope, Seconds limit) = 0;

  /// From the forwarding tables of the switches that the last sweep found. They know nothing of adaptive routing.
  virtual std::vector<ForwardingPath> forwarding_paths(std::span<const AdapterPair> pairs, Seconds limit) = 0;
};

/// Asks through this node's InfiniBand ports, one for each subnet.
std::unique_ptr<SwitchCollector> make_infiniband_collector();

/// Keeps the cables of the job's links, those on a shortest path between two leaves of one rail, and the ports that are
/// down on the switches of such paths.
void keep_ports_in_scope(const SweepScope& scope, SwitchSweep& sweep);

}  // namespace fabric_probe
