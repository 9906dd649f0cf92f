#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <optional>
#include <vector>

#include "tests/doubles/double_cluster.hpp"

namespace fabric_probe {

struct RigFlow {
  NodeIndex from = 0;
  NodeIndex to = 1;
  FlowEnd sender;
  FlowEnd receiver;
  std::optional<Seconds> duration;  // absent: the rig's
};

struct RigOutcome {
  FlowMeasurement measured;
  std::uint64_t verified_bytes = 0;
  std::optional<FlowFailure> failure;  // the earliest; within a step, the sender's
  std::optional<FlowFailure> receiver_failure;
  std::optional<CounterSet> sender_counters;
};

/// Drives hardware nodes over the doubles through whole rounds. At the end of each test, the doubles must have seen
/// nothing that would crash or hang a real program, and hold nothing.
class FlowRig : public testing::Test {
 protected:
  /// Fills `nodes`, for the test to change before it starts them.
  void plan_nodes(LinkLayer layer, int count = 2, int rails = 1);
  DoublePort& planned_port(NodeIndex node, PortIndex port = 0) { return nodes.at(node).host.ports.at(port); }
  /// A GPU beside every port. False where the build has no CUDA double.
  bool plan_gpus(cuda_double::Setup setup = {});

  /// Discovers every node, unless that is done.
  void start();
  std::vector<RigOutcome> run_round(std::vector<RigFlow> flows);
  RigOutcome run_flow(const RigFlow& flow = {}) { return run_round({flow}).front(); }

  void TearDown() override;

  std::vector<DoubleNode> nodes;
  ProbeSettings settings;
  Seconds duration{0.02};
  std::function<void()> before_discovering = [] {};
  std::function<void()> before_measuring = [] {};
  std::optional<DoubleCluster> cluster;
  std::vector<NodeInventory> inventories;

 private:
  std::uint64_t next_flow_id_ = 1;
};

/// It climbed the whole ladder, and at least a full packet of its payload was checked.
testing::AssertionResult passed(const RigOutcome& outcome);
testing::AssertionResult failed_with(const std::optional<FlowFailure>& failure, FlowStage stage, FailureCause cause);

}  // namespace fabric_probe
