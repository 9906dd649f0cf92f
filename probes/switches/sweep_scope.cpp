#include <algorithm>
#include <set>
#include <unordered_map>
#include <unordered_set>

#include "probes/switches/switch_collector.hpp"
#include "support/shortest_paths.hpp"

namespace fabric_probe {

void keep_ports_in_scope(const SweepScope& scope, SwitchSweep& sweep) {
  if (scope.rails.empty()) {
    return;
  }
  std::unordered_map<std::uint64_t, std::uint32_t> vertex_of;
  for (std::uint32_t vertex = 0; vertex < sweep.nodes.size(); ++vertex) {
    vertex_of.emplace(sweep.nodes[vertex].guid, vertex);
  }
  std::unordered_map<std::uint64_t, std::size_t> rail_of;
  for (std::size_t rail = 0; rail < scope.rails.size(); ++rail) {
    for (const std::uint64_t guid : scope.rails[rail]) {
      rail_of.emplace(guid, rail);
    }
  }
  std::vector<std::set<std::uint32_t>> leaves(scope.rails.size());
  std::unordered_set<const SweptPort*> kept;
  std::vector<GraphEdge> edges;  // one from each end of a cable
  std::vector<const SweptPort*> port_of_edge;
  for (std::uint32_t vertex = 0; vertex < sweep.nodes.size(); ++vertex) {
    for (const SweptPort& port : sweep.nodes[vertex].ports) {
      const std::uint64_t peer = port.peer ? port.peer->guid : 0;
      if (const auto rail = rail_of.find(peer); port.peer && rail != rail_of.end()) {
        leaves[rail->second].insert(vertex);
        kept.insert(&port);
      } else if (const auto far_end = vertex_of.find(peer); port.peer && far_end != vertex_of.end()) {
        edges.push_back({vertex, far_end->second});
        port_of_edge.push_back(&port);
      }
    }
  }
  std::vector<std::vector<std::uint32_t>> groups;
  for (const std::set<std::uint32_t>& of_rail : leaves) {
    groups.emplace_back(of_rail.begin(), of_rail.end());
  }
  const std::vector<bool> may_be_crossed = PathGraph(sweep.nodes.size(), edges).edges_within(groups);
  std::vector<bool> forwards(sweep.nodes.size());
  for (std::size_t edge = 0; edge < edges.size(); ++edge) {
    if (may_be_crossed[edge]) {
      kept.insert(port_of_edge[edge]);
      forwards[edges[edge].one] = true;
    }
  }
  for (std::uint32_t vertex = 0; vertex < sweep.nodes.size(); ++vertex) {
    std::vector<SweptPort> ports;
    for (SweptPort& port : sweep.nodes[vertex].ports) {
      if (kept.contains(&port) || (forwards[vertex] && port.state == PortState::down)) {
        ports.push_back(std::move(port));
      }
    }
    sweep.nodes[vertex].ports = std::move(ports);
  }
  std::erase_if(sweep.nodes, [](const SweptNode& node) { return node.ports.empty(); });
}

}  // namespace fabric_probe
