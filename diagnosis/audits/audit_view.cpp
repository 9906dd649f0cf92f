#include "diagnosis/audits/audit_view.hpp"

#include <algorithm>
#include <map>
#include <tuple>

#include "diagnosis/baselines.hpp"

namespace fabric_probe {
namespace {

using NodeModels = std::pair<std::string_view, std::string_view>;  // of adapters, of GPUs
using NodeSize = std::pair<std::size_t, std::size_t>;              // links, GPUs

/// The adapter model is the one that most of its links have, if one does, so that a replaced card changes nothing.
NodeModels models_of(const RunRecord& record, const NodeInventory& node, std::span<const LinkIndex> links) {
  std::string_view adapter;
  int lead = 0;
  for (const LinkIndex link : links) {
    const std::string& model = record.port_of(link).model;
    adapter = lead == 0 ? model : adapter;
    lead += model == adapter ? 1 : -1;
  }
  return {adapter, node.gpus.empty() ? std::string_view() : node.gpus.front().model};
}

/// Four parts where others have eight is another design; seven is a loss.
bool is_smaller_design(std::size_t parts, std::size_t most) {
  return 2 * parts <= most && parts + 2 <= most;
}

}  // namespace

AuditView::AuditView(const RunRecord& run, const Baseline* applied_baseline)
    : record(run), baseline(applied_baseline), nodes(run.nodes.size()), links(run.links.size()) {
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    const NodeInventory& inventory = record.nodes[node];
    nodes[node].discovered =
        !inventory.ports.empty() || !inventory.gpus.empty() || !inventory.kernel.empty() || !inventory.boot_id.empty();
    nodes[node].links.reserve(inventory.ports.size());
    discovered_count += nodes[node].discovered ? 1 : 0;
  }
  for (LinkIndex link = 0; link < links.size(); ++link) {
    nodes[record.links[link].node].links.push_back(link);
    rail_count = std::max(rail_count, static_cast<std::size_t>(record.links[link].position_rail) + 1);
  }
  index_snapshots();
  sort_nodes_into_kinds();

  const auto expectations = baseline != nullptr ? match_baseline(record, *baseline) : std::vector<LinkExpectation>{};
  for (LinkIndex link = 0; link < links.size(); ++link) {
    AuditedLink& audited = links[link];
    audited.approved = expectations.empty() ? nullptr : expectations[link].own;
    const PortState last_state = audited.end != nullptr ? audited.end->state : PortState::unknown;
    audited.up = record.port_of(link).state == PortState::active &&
                 (last_state == PortState::active || last_state == PortState::unknown);
    if (audited.up) {
      up_links.push_back(link);
    }
    if (audited.start != nullptr) {
      // A lone reading, against itself, still shows what is stuck or unreadable.
      const PortSnapshot& last = audited.end != nullptr ? *audited.end : *audited.start;
      audited.error_changes = counter_changes(audited.start->counters, last.counters);
      std::erase_if(audited.error_changes,
                    [](const CounterValue& value) { return !sampled_per_flow(value.counter->kind); });
    }
  }
}

void AuditView::index_snapshots() {
  for (const TakenSnapshot& taken : record.snapshots) {
    const bool is_start = taken.moment == Moment::start;
    AuditedNode& node = nodes.at(taken.node);
    (is_start ? node.start : node.end) = &taken.snapshot;
    for (const PortSnapshot& port : taken.snapshot.ports) {
      if (const auto link = link_of(taken.node, port.port)) {
        (is_start ? links[*link].start : links[*link].end) = &port;
      }
    }
  }
}

void AuditView::sort_nodes_into_kinds() {
  struct Fleet {
    NodeSize largest;
    std::map<NodeSize, std::size_t> nodes_of_size;
  };
  std::map<NodeModels, Fleet> fleets;
  std::vector<const Fleet*> fleet_of;
  const auto size_of = [&](NodeIndex node) {
    return NodeSize{nodes[node].links.size(), record.nodes[node].gpus.size()};
  };
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    Fleet& fleet = fleets[models_of(record, record.nodes[node], nodes[node].links)];
    const NodeSize size = size_of(node);
    fleet.largest = {std::max(fleet.largest.first, size.first), std::max(fleet.largest.second, size.second)};
    ++fleet.nodes_of_size[size];
    fleet_of.push_back(&fleet);
  }
  std::map<std::pair<const Fleet*, NodeSize>, std::size_t> kinds;
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    const Fleet& fleet = *fleet_of[node];
    const NodeSize size = size_of(node);
    const bool stands_apart =
        fleet.nodes_of_size.at(size) >= 2 &&
        (is_smaller_design(size.first, fleet.largest.first) || is_smaller_design(size.second, fleet.largest.second));
    nodes[node].kind = kinds.try_emplace({&fleet, stands_apart ? size : fleet.largest}, kinds.size()).first->second;
  }
  kind_count = kinds.size();
}

std::optional<LinkIndex> AuditView::link_of(NodeIndex node, PortIndex port) const {
  for (const LinkIndex link : nodes[node].links) {
    if (record.links[link].port == port) {
      return link;
    }
  }
  return std::nullopt;
}

std::optional<LinkIndex> AuditView::link_of(NodeIndex node, const GpuInventory& gpu) const {
  return gpu.port ? link_of(node, *gpu.port) : std::nullopt;
}

std::vector<std::string> AuditView::gpus_of(LinkIndex link) const {
  std::vector<std::string> addresses;
  for (const GpuInventory& gpu : record.node_of(link).gpus) {
    if (gpu.is_served_by(record.links[link].port)) {
      addresses.push_back(to_text(gpu.pci));
    }
  }
  return addresses;
}

}  // namespace fabric_probe
