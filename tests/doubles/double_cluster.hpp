#pragma once

#include <chrono>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "probes/cluster.hpp"
#include "probes/verbs/hardware.hpp"
#include "tests/common/files.hpp"
#include "tests/doubles/gpu_bus.hpp"
#include "tests/doubles/verbs_double.hpp"

namespace fabric_probe {

struct DoubleNode {
  DoubleHost host;
  std::string gpu_vendor;  // "0x10de" puts a GPU of that vendor beside each port; empty means none
  Environment environment;
};

/// Node `index` of a healthy cluster, with adapter mlx5_R on rail R. A RoCE port has the usual four GIDs.
DoubleNode healthy_double_node(int index, LinkLayer layer, int rails = 1);

Gid ipv4_gid(int rail, int node);

/// Rail R's PCIe switch: its uplink, and the devices and downstream ports below it.
struct RailAddresses {
  std::string root_port, uplink, adapter_bridge, gpu_bridge, adapter, gpu;
};
RailAddresses rail_addresses(int rail);

/// Real hardware nodes in one process, each over its own sysfs tree, the verbs double and the CUDA double.
class DoubleCluster final : public Cluster {
 public:
  explicit DoubleCluster(const std::vector<DoubleNode>& nodes);

  const std::vector<std::string>& hosts() const override { return hosts_; }
  /// Waits for every reply, however long it takes, so that a loaded machine loses no node.
  std::vector<std::optional<Reply>> exchange(std::vector<Call> calls, Seconds timeout) override;
  Seconds now() const override { return std::chrono::steady_clock::now() - started_; }

  Node& node(NodeIndex index) { return *nodes_.at(index); }
  VerbsDouble& verbs() { return verbs_; }
  const ScratchFolder& sysfs(NodeIndex index) const { return sysfs_.at(index); }

  /// Changes the double and sysfs together.
  void change_port(NodeIndex node, PortIndex port, const std::function<void(DoublePort&)>& change);
  /// Destroys the nodes, after which the doubles should hold nothing.
  void shut_down() { nodes_.clear(); }

 private:
  std::chrono::steady_clock::time_point started_ = std::chrono::steady_clock::now();
  VerbsDouble verbs_;
  std::deque<ScratchFolder> sysfs_;
  std::vector<std::string> hosts_;
  std::vector<std::unique_ptr<Node>> nodes_;
};

}  // namespace fabric_probe
