#pragma once

#include <atomic>
#include <optional>
#include <span>

#include "probes/verbs/connection.hpp"
#include "probes/verbs/node_resources.hpp"
#include "probes/verbs/signal_line.hpp"
#include "record/messages.hpp"

namespace fabric_probe {

/// One end of one flow, through the four steps of its round. A step that follows a failure does nothing.
class LiveEnd {
 public:
  LiveEnd(NodeResources& node, const FlowEnd& end) : node_(node), end_(end) {}

  PreparedEnd prepare();
  ConnectedEnd connect(const EndAddress& peer);
  /// `busy_ports` has the port of every end in the round.
  MeasuredEnd measure(FlowClock::time_point started, std::span<const PortIndex> busy_ports,
                      const std::atomic<bool>& interrupted);
  FinishedEnd finish(std::uint64_t bytes_to_verify);

  const FlowEnd& plan() const { return end_; }
  /// From any thread.
  bool under_load() const { return under_load_; }

 private:
  void create_connection(FlowStage& stage);
  int usable_gid_index(const ibv_port_attr& port);
  void pin_to_bond_member();
  std::uint64_t payload_id() const { return end_.payload_id.value_or(end_.flow_id); }
  /// Adds what the adapter knows: a port that went down is the cause of whatever followed.
  FlowFailure explained(FlowFailure failure);
  std::optional<FlowFailure> verify(std::uint64_t bytes);

  NodeResources& node_;
  FlowEnd end_;
  RdmaDevice* adapter_ = nullptr;
  FlowBuffer* buffer_ = nullptr;
  std::optional<Connection> connection_;
  std::optional<SignalLine> signals_;  // once connected
  std::optional<CounterSet> opening_counters_;
  std::shared_ptr<const FlowControlReading> opening_flow_control_;  // null for plain writes
  EndDetail detail_;
  FlowClock::time_point traffic_ended_;
  std::atomic<bool> under_load_ = false;
};

}  // namespace fabric_probe
