#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "support/index_lists.hpp"

namespace fabric_probe {

struct GraphEdge {
  std::uint32_t one = 0;
  std::uint32_t other = 0;
};

/// An undirected graph, which may have parallel edges.
class PathGraph {
 public:
  static constexpr std::uint32_t unreachable = UINT32_MAX;

  PathGraph(std::size_t vertex_count, std::vector<GraphEdge> edges);

  /// By vertex: the fewest edges between it and `start`.
  std::vector<std::uint32_t> distances_from(std::uint32_t start) const;

  /// By edge: whether it is on a shortest path between two vertices of one group.
  std::vector<bool> edges_within(std::span<const std::vector<std::uint32_t>> groups) const;

 private:
  std::uint32_t across(std::uint32_t edge, std::uint32_t from) const {
    return edges_[edge].one == from ? edges_[edge].other : edges_[edge].one;
  }

  std::size_t vertex_count_;
  std::vector<GraphEdge> edges_;
  IndexLists edges_at_;
};

}  // namespace fabric_probe
