#include "probes/node.hpp"

#include <exception>

#include "support/error_text.hpp"

namespace fabric_probe {
namespace {

struct StepCaller {
  Node& node;

  Reply operator()(const DiscoverRequest& request) const { return node.discover(request); }
  Reply operator()(const SnapshotRequest& request) const { return node.snapshot(request); }
  Reply operator()(const PrepareRequest& request) const { return node.prepare(request); }
  Reply operator()(const ConnectRequest& request) const { return node.connect(request); }
  Reply operator()(const MeasureRequest& request) const { return node.measure(request); }
  Reply operator()(const FinishRequest& request) const { return node.finish(request); }
  Reply operator()(const ChangeoverRequest& request) const {
    Changeover changeover;
    changeover.finished = node.finish(request.finish);
    changeover.prepared = node.prepare(request.prepare);
    return changeover;
  }
  Reply operator()(const TraceRequest& request) const { return node.trace(request); }
};

}  // namespace

Reply serve(Node& node, const Request& request) {
  try {
    return std::visit(StepCaller{node}, request);
  } catch (const std::exception& error) {
    return NodeError{error_text(error)};
  }
}

}  // namespace fabric_probe
