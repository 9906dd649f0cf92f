#pragma once

#include <vector>

#include "record/messages.hpp"

namespace fabric_probe {

/// The flow seam: one node's part in running flows, on hardware or in the simulator. record/messages.hpp describes
/// the steps. A flow that fails is a result; an exception means that the node cannot go on.
class Node {
 public:
  virtual ~Node() = default;

  virtual NodeInventory discover(const DiscoverRequest& request) = 0;
  virtual NodeSnapshot snapshot(const SnapshotRequest& request) = 0;
  virtual std::vector<PreparedEnd> prepare(const PrepareRequest& request) = 0;
  virtual std::vector<ConnectedEnd> connect(const ConnectRequest& request) = 0;
  virtual std::vector<MeasuredEnd> measure(const MeasureRequest& request) = 0;
  virtual std::vector<FinishedEnd> finish(const FinishRequest& request) = 0;
  virtual std::vector<Trace> trace(const TraceRequest& request) = 0;

  /// From any thread: ends a running `measure`, and any later one, early.
  virtual void interrupt() {}
};

/// Calls the step that the request names. An exception becomes a NodeError.
Reply serve(Node& node, const Request& request);

}  // namespace fabric_probe
