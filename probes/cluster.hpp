#pragma once

#include <optional>
#include <string>
#include <vector>

#include "record/messages.hpp"

namespace fabric_probe {

class SwitchCollector;  // probes/switches/switch_collector.hpp

struct Call {
  NodeIndex node = 0;
  Request request;
};

/// The cluster seam: MPI ranks, or simulated nodes in one process.
class Cluster {
 public:
  virtual ~Cluster() = default;

  /// By NodeIndex; known from start-up, so that a node that never answers still has a name. Unique.
  virtual const std::vector<std::string>& hosts() const = 0;

  /// Sends all calls at once, at most one to a node, and returns the replies in the same order. A reply is absent
  /// where the node did not answer within the time-out, or the run was interrupted first. A late reply is dropped.
  virtual std::vector<std::optional<Reply>> exchange(std::vector<Call> calls, Seconds timeout) = 0;

  /// Since the end of start-up; simulated time in a simulation.
  virtual Seconds now() const = 0;

  /// The coordinator has judged this many flows. Only a simulated clock needs telling.
  virtual void note_diagnosis(std::size_t /*flows*/) {}

  /// The switches of a cluster that has its own, as a simulated one does.
  virtual SwitchCollector* own_switches() { return nullptr; }

  /// A signal asked the run to stop.
  virtual bool interrupted() const { return false; }
};

}  // namespace fabric_probe
