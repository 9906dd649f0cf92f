#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "record/run_record.hpp"

namespace fabric_probe {

struct AuditedNode {
  bool discovered = false;  // false where it was lost first, so that its empty inventory means nothing
  std::size_t kind = 0;     // peer nodes, those built of the same adapters and GPUs, share it
  std::vector<LinkIndex> links;
  const NodeSnapshot* start = nullptr;
  const NodeSnapshot* end = nullptr;
};

struct AuditedLink {
  const PortSnapshot* start = nullptr;
  const PortSnapshot* end = nullptr;
  const BaselineLink* approved = nullptr;  // this very port
  bool up = false;                         // active at discovery, and not seen down at the end
  CounterSet error_changes;                // over the whole run, traffic totals aside
};

/// The record, indexed once for all the audits.
class AuditView {
 public:
  AuditView(const RunRecord& run, const Baseline* applied_baseline);

  std::optional<LinkIndex> link_of(NodeIndex node, PortIndex port) const;
  /// The link that serves the GPU.
  std::optional<LinkIndex> link_of(NodeIndex node, const GpuInventory& gpu) const;
  /// The addresses of the GPUs that the link serves.
  std::vector<std::string> gpus_of(LinkIndex link) const;
  /// Numbers each pair of a kind of node and a position on it, from 0 to below `position_count`.
  std::size_t position_of(std::size_t kind, int rail) const {
    return kind * rail_count + static_cast<std::size_t>(rail);
  }
  std::size_t position_of(LinkIndex link) const {
    return position_of(nodes[record.links[link].node].kind, record.links[link].position_rail);
  }
  std::size_t position_count() const { return kind_count * rail_count; }

  const RunRecord& record;
  const Baseline* baseline;
  std::vector<AuditedNode> nodes;
  std::vector<AuditedLink> links;
  std::vector<LinkIndex> up_links;
  std::size_t discovered_count = 0;
  std::size_t kind_count = 0;
  std::size_t rail_count = 0;

 private:
  void index_snapshots();
  void sort_nodes_into_kinds();
};

}  // namespace fabric_probe
