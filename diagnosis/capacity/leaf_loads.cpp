#include "diagnosis/capacity/leaf_loads.hpp"

#include <algorithm>
#include <map>
#include <utility>

#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

/// Flows that are pinned to one route are planned so as not to collide, and load the uplinks only in part.
bool is_part_of_the_load(const FlowSample& flow) {
  return flow.plan.purpose == FlowPurpose::survey && !flow.plan.one_route && !flow.plan.uses_gpu() &&
         is_comparable(flow) && has_rate(flow);
}

void keep_if_busier(UplinkLoad& kept, UplinkLoad round) {
  const Gbps most_carried = std::max(kept.most_carried, round.carried);
  if (round.flows.size() > kept.flows.size()) {
    kept = std::move(round);
  }
  kept.most_carried = most_carried;
}

}  // namespace

LeafLoads::LeafLoads(const RunRecord& record, const Layout& layout)
    : leaves(layout.leaf_count), best_sent(record.links.size()), best_received(record.links.size()) {
  if (leaves.size() < 2) {
    return;
  }
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    if (const auto leaf = layout.leaf[link]) {
      leaves[*leaf].name = record.links[link].switch_port->switch_name;
      leaves[*leaf].links.push_back(link);
    }
  }
  for (const FlowSample& flow : record.flows) {
    if (is_part_of_the_load(flow)) {
      for (Gbps* best : {&best_sent[flow.plan.sender.link], &best_received[flow.plan.receiver.link]}) {
        *best = std::max(*best, flow.measured.throughput->rate);
      }
    }
  }
  std::vector<std::array<UplinkLoad, 2>> round(leaves.size());
  std::vector<std::uint32_t> loaded_leaves;
  for (FlowIndex index = 0; index < record.flows.size(); ++index) {
    const FlowSample& flow = record.flows[index];
    if (is_part_of_the_load(flow) && layout.on_different_leaves(flow.plan.sender.link, flow.plan.receiver.link)) {
      for (const std::size_t way : {0, 1}) {
        loaded_leaves.push_back(*layout.leaf[way == 0 ? flow.plan.sender.link : flow.plan.receiver.link]);
        UplinkLoad& load = round[loaded_leaves.back()][way];
        load.flows.push_back(index);
        load.offered.value += demand_of(flow.plan).value;
        load.carried.value += flow.measured.throughput->rate.value;
      }
    }
    if (index + 1 == record.flows.size() || record.flows[index + 1].round != flow.round) {
      for (const std::uint32_t leaf : std::exchange(loaded_leaves, {})) {
        keep_if_busier(leaves[leaf].ways[0], std::exchange(round[leaf][0], {}));
        keep_if_busier(leaves[leaf].ways[1], std::exchange(round[leaf][1], {}));
      }
    }
  }
}

void approve_uplink_rates(std::span<const JudgedRun> runs, Baseline& baseline) {
  std::map<std::pair<std::string, std::string>, std::vector<double>> by_adapter;
  for (const JudgedRun& run : runs) {
    const LeafLoads loads(run.record, Layout(run.record));
    for (const LeafLoad& leaf : loads.leaves) {
      for (const LinkIndex link : leaf.carried().value > 0 ? std::span(leaf.links) : std::span<const LinkIndex>()) {
        by_adapter[{run.record.node_of(link).host, run.record.port_of(link).device}].push_back(leaf.carried().value);
      }
    }
  }
  for (BaselineLink& link : baseline.links) {
    if (const auto seen = by_adapter.find({link.host, link.device}); seen != by_adapter.end()) {
      link.leaf_uplinks = Gbps{median(seen->second)};
    }
  }
}

}  // namespace fabric_probe
