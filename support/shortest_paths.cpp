#include "support/shortest_paths.hpp"

#include <utility>

namespace fabric_probe {

PathGraph::PathGraph(std::size_t vertex_count, std::vector<GraphEdge> edges)
    : vertex_count_(vertex_count), edges_(std::move(edges)), edges_at_(vertex_count, [this](const auto& file) {
        for (std::uint32_t edge = 0; edge < edges_.size(); ++edge) {
          file(edges_[edge].one, edge);
          file(edges_[edge].other, edge);
        }
      }) {}

std::vector<std::uint32_t> PathGraph::distances_from(std::uint32_t start) const {
  std::vector<std::uint32_t> distances(vertex_count_, unreachable);
  distances[start] = 0;
  std::vector<std::uint32_t> queue{start};
  for (std::size_t next = 0; next < queue.size(); ++next) {
    const std::uint32_t vertex = queue[next];
    for (const std::uint32_t edge : edges_at_[vertex]) {
      if (const std::uint32_t neighbour = across(edge, vertex); distances[neighbour] == unreachable) {
        distances[neighbour] = distances[vertex] + 1;
        queue.push_back(neighbour);
      }
    }
  }
  return distances;
}

std::vector<bool> PathGraph::edges_within(std::span<const std::vector<std::uint32_t>> groups) const {
  std::vector<bool> used(edges_.size());
  for (const std::vector<std::uint32_t>& group : groups) {
    for (const std::uint32_t start : group) {
      // Walks back from the other members, along every edge that leads nearer to the start.
      const std::vector<std::uint32_t> distances = distances_from(start);
      std::vector<bool> visited(vertex_count_);
      for (std::vector<std::uint32_t> pending = group; !pending.empty();) {
        const std::uint32_t vertex = pending.back();
        pending.pop_back();
        if (visited[vertex] || distances[vertex] == unreachable) {
          continue;
        }
        visited[vertex] = true;
        for (const std::uint32_t edge : edges_at_[vertex]) {
          if (const std::uint32_t neighbour = across(edge, vertex); distances[neighbour] < distances[vertex]) {
            used[edge] = true;
            pending.push_back(neighbour);
          }
        }
      }
    }
  }
  return used;
}

}  // namespace fabric_probe
