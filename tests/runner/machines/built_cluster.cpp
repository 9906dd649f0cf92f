#include "tests/runner/machines/built_cluster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <future>

#include "probes/verbs/hardware.hpp"
#include "runner/coordinator.hpp"
#include "tests/doubles/gpu_bus.hpp"

namespace fabric_probe {

BuiltCluster::BuiltCluster(const BuiltMachine& machine, const std::function<void(BuiltNode&)>& spoil) {
  constexpr int node_count = 3;
  constexpr std::size_t payload_bytes = 16384;
  for (int index = 0; index < node_count; ++index) {
    BuiltNode& node = built_.emplace_back(index);
    machine.build(node);
    if (spoil) {
      spoil(node);
    }
    hosts_.push_back(fmt::format("n{}", index));
    nodes_.push_back(make_hardware_node({.verbs = verbs_.add_host(node.host),
                                         .cuda_library = cuda_double_library,
                                         .environment = node.environment,
                                         .payload_bytes = payload_bytes}));
  }
  cuda_double::configure({.gpus = built_.front().gpus, .pcie_mapping = true});
}

RunRecord BuiltCluster::probe(const Thresholds& thresholds) {
  // The least duration that is held to a port's ceiling.
  return run_probe(*this, {.settings = {.flow_duration = Seconds{0.02}}, .thresholds = thresholds}, {}, {});
}

std::vector<std::optional<Reply>> BuiltCluster::exchange(std::vector<Call> calls, Seconds /*timeout*/) {
  std::vector<std::future<Reply>> running;
  if (!calls.empty() && std::holds_alternative<ChangeoverRequest>(calls.front().request)) {
    round_.clear();
  }
  for (Call& call : calls) {
    auto* discover = std::get_if<DiscoverRequest>(&call.request);
    if (discover != nullptr) {
      discover->settings.discovery.sysfs_root = built_[call.node].root();
    } else if (const auto* changeover = std::get_if<ChangeoverRequest>(&call.request)) {
      round_[call.node] = changeover->prepare.ends;
    }
    const auto known = discover != nullptr ? inventories_.find(call.node) : inventories_.end();
    const NodeInventory* inventory = known == inventories_.end() ? nullptr : &known->second;
    running.push_back(std::async(std::launch::async, [this, &call, inventory] {
      return inventory != nullptr ? Reply(*inventory) : serve(*nodes_[call.node], call.request);
    }));
  }
  std::vector<std::optional<Reply>> replies;
  for (std::size_t at = 0; at < calls.size(); ++at) {
    Reply& reply = *replies.emplace_back(running[at].get());
    if (const auto* inventory = std::get_if<NodeInventory>(&reply)) {
      inventories_.emplace(calls[at].node, *inventory);
    } else if (auto* measured = std::get_if<std::vector<MeasuredEnd>>(&reply)) {
      replace_figures(calls[at].node, *measured);
    }
  }
  return replies;
}

double BuiltCluster::gbps_through(NodeIndex node, const FlowEnd& end, bool crosses_cable) const {
  constexpr double payload_share = 0.97;
  const std::vector<PortInventory>& ports = inventories_.at(node).ports;
  const PortInventory& port = ports[end.port];
  const BuiltAdapter& adapter = built_[node].adapters.at(port.device);
  const auto slowed = sending_shares_.find(fmt::format("{}:{}:{}", hosts_[node], port.device, port.number));
  const bool is_slowed = crosses_cable && end.role == FlowRole::sender && slowed != sending_shares_.end();
  const double cable = adapter.gbps * payload_share * (is_slowed ? slowed->second : 1);
  const auto sharing = std::ranges::count_if(round_.at(node), [&](const FlowEnd& other) {
    return !other.gpu && other.role == end.role && ports[other.port].device == port.device;
  });
  return end.gpu ? cable : std::min(cable, adapter.host_memory_gbps / static_cast<double>(sharing));
}

void BuiltCluster::replace_figures(NodeIndex node, std::vector<MeasuredEnd>& measured) const {
  for (std::size_t at = 0; at < measured.size(); ++at) {
    FlowMeasurement& figures = measured[at].measured;
    const FlowEnd& sender = round_.at(node)[at];
    if (!figures.throughput) {
      continue;
    }
    figures.latency = Latency{Micros{2}, Micros{3}, Micros{4}};
    for (const auto& [partner, ends] : round_) {
      for (const FlowEnd& end : ends) {
        if (end.flow_id == sender.flow_id && end.role == FlowRole::receiver) {
          const Gbps rate{
              std::min(gbps_through(node, sender, partner != node), gbps_through(partner, end, partner != node))};
          figures.throughput->rate = figures.throughput->worst_window = rate;
        }
      }
    }
  }
}

}  // namespace fabric_probe
