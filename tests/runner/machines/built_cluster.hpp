#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>

#include "probes/cluster.hpp"
#include "probes/node.hpp"
#include "record/run_record.hpp"
#include "tests/runner/machines/machines.hpp"

namespace fabric_probe {

/// Three nodes of one kind. Each is the real engine, over its built tree and the verbs and CUDA doubles: it discovers,
/// registers, connects, writes and checks for itself. The doubles' pace depends on this machine's load, so each flow's
/// rate and latency are then replaced by what the machine's cables and PCIe links would allow.
class BuiltCluster final : public Cluster {
 public:
  /// `spoil` may change each node once it is built.
  explicit BuiltCluster(const BuiltMachine& machine, const std::function<void(BuiltNode&)>& spoil = {});

  const std::vector<std::string>& hosts() const override { return hosts_; }
  /// Waits for every reply, however long it takes. Later runs reuse the first one's discovery.
  std::vector<std::optional<Reply>> exchange(std::vector<Call> calls, Seconds timeout) override;
  Seconds now() const override { return Seconds{0}; }

  RunRecord probe(const Thresholds& thresholds = {});
  /// What is left of the rate at which this link sends.
  void slow_cable(std::string link_id, double share) { sending_shares_[std::move(link_id)] = share; }
  const VerbsDouble& verbs() const { return verbs_; }

 private:
  void replace_figures(NodeIndex node, std::vector<MeasuredEnd>& measured) const;
  double gbps_through(NodeIndex node, const FlowEnd& end, bool crosses_cable) const;

  VerbsDouble verbs_;
  std::deque<BuiltNode> built_;
  std::vector<std::string> hosts_;
  std::vector<std::unique_ptr<Node>> nodes_;
  std::map<NodeIndex, NodeInventory> inventories_;
  std::map<NodeIndex, std::vector<FlowEnd>> round_;
  std::map<std::string, double> sending_shares_;
};

}  // namespace fabric_probe
