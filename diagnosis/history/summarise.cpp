#include "diagnosis/history/summarise.hpp"

#include <algorithm>
#include <memory>
#include <set>

#include "diagnosis/optics/port_rules.hpp"
#include "record/physical.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t most_pairs_summarised = 2048;

/// A link's snapshots, each null where it was not taken.
struct LinkSnapshots {
  const PortSnapshot* start = nullptr;
  const PortSnapshot* end = nullptr;
  const NodeSnapshot* node_at_end = nullptr;
};

class Summariser {
 public:
  Summariser(const RunRecord& record, const RunResult& result)
      : record_(record), result_(result), starts_(record.nodes.size()), ends_(record.nodes.size()) {
    for (const TakenSnapshot& taken : record.snapshots) {
      (taken.moment == Moment::start ? starts_ : ends_)[taken.node] = &taken.snapshot;
    }
  }

  LinkSummary link(LinkIndex index) const {
    const Link& place = record_.links[index];
    const PortInventory& port = record_.port_of(index);
    const LinkResult& row = result_.links[index];
    LinkSummary link{.id = row.id,
                     .guid = port.guid,
                     .node = place.node,
                     .rail = place.rail,
                     .switch_name = place.switch_port ? place.switch_port->switch_name : "",
                     .status = row.status,
                     .port_rate = row.port_rate,
                     .tx = row.tx,
                     .rx = row.rx,
                     .retries_per_s = row.retries_per_s,
                     .firmware = port.firmware,
                     .driver_version = port.driver_version};
    for (const GpuResult& gpu : row.gpus) {
      if (gpu.tx && gpu.rx) {
        ++link.gpus_tested;
        link.gpu_tx = std::min(*gpu.tx, link.gpu_tx.value_or(*gpu.tx));
        link.gpu_rx = std::min(*gpu.rx, link.gpu_rx.value_or(*gpu.rx));
      }
    }
    const LinkSnapshots seen{port_in(starts_[place.node], place.port), port_in(ends_[place.node], place.port),
                             ends_[place.node]};
    link.readings = host_readings(index, seen);
    add_optics(index, seen, link);
    return link;
  }

 private:
  static const PortSnapshot* port_in(const NodeSnapshot* node, PortIndex port) {
    if (node == nullptr) {
      return nullptr;
    }
    const auto found = std::ranges::find(node->ports, port, &PortSnapshot::port);
    return found == node->ports.end() ? nullptr : &*found;
  }

  Readings host_readings(LinkIndex index, const LinkSnapshots& seen) const {
    const PortInventory& port = record_.port_of(index);
    const LinkResult& row = result_.links[index];
    const auto adapter_hop_has = [&](auto figure) {
      return seen.node_at_end != nullptr && std::ranges::any_of(seen.node_at_end->hops, [&](const HopSample& hop) {
               return hop.*figure && std::ranges::count(port.pcie_path, hop.lower, &PcieHop::lower) > 0;
             });
    };
    const bool read_acs = std::ranges::any_of(record_.node_of(index).gpus, [&](const GpuInventory& gpu) {
      return gpu.port == record_.links[index].port && gpu.acs != AcsState::unreadable;
    });
    return (port.state == PortState::active ? reading::active_port : 0) | (row.retries_per_s ? reading::retries : 0) |
           (row.latency ? reading::latency : 0) |
           (seen.end != nullptr && !seen.end->counters.empty() ? reading::port_counters : 0) |
           (adapter_hop_has(&HopSample::under_load) ? reading::pcie_link : 0) |
           (adapter_hop_has(&HopSample::aer) ? reading::pcie_errors : 0) | (read_acs ? reading::acs : 0);
  }

  void add_optics(LinkIndex index, const LinkSnapshots& seen, LinkSummary& link) const {
    const PhysicalReading* const start = seen.start != nullptr ? seen.start->physical.get() : nullptr;
    const PhysicalReading* const end = seen.end != nullptr ? seen.end->physical.get() : nullptr;
    PortEvidence port{.latest = end != nullptr ? end : start, .from_run = true};
    if (port.latest == nullptr) {
      return;
    }
    for (const PhysicalReading* const taken : {start, end}) {
      port.module = taken != nullptr && taken->module ? &*taken->module : port.module;
    }
    for (std::size_t lane = 0; port.module != nullptr && lane < port.module->rx_mw.size(); ++lane) {
      const double power_mw = port.module->rx_mw[lane];
      if (!is_dark(power_mw) && std::ranges::count(port.module->idle_lanes, static_cast<int>(lane) + 1) == 0) {
        link.dimmest_lane_mw = std::min(power_mw, link.dimmest_lane_mw.value_or(power_mw));
      }
    }
    link.cable_serial = port.module != nullptr ? port.module->serial : "";
    link.readings |= (port.module != nullptr && !port.module->rx_mw.empty() ? reading::light : 0) |
                     (port.latest->errors ? reading::error_rates : 0);
    if (link.status <= LinkStatus::untested) {
      return;
    }
    const std::optional<Gbps> rate = record_.port_of(index).rate;
    if (start != nullptr && end != nullptr) {
      port.windows.push_back(errors_between(*start, *end, rate));
    }
    port.windows.push_back(errors_since_clear(*port.latest, rate));
    link.bad_signal = judge_port(port, record_.header.thresholds, LinkProof::works).has_value();
  }

  const RunRecord& record_;
  const RunResult& result_;
  std::vector<const NodeSnapshot*> starts_;  // by node
  std::vector<const NodeSnapshot*> ends_;
};

void summarise_flows(const RunRecord& record, RunSummary& summary) {
  std::set<TestedPair> one_way;  // sender, receiver
  for (const FlowSample& flow : record.flows) {
    const LinkIndex sender = flow.plan.sender.link;
    const LinkIndex receiver = flow.plan.receiver.link;
    if (!flow.measured.throughput || sender == receiver) {
      continue;
    }
    if (summary.links[sender].switch_name != summary.links[receiver].switch_name) {
      summary.links[sender].readings |= reading::another_leaf;
      summary.links[receiver].readings |= reading::another_leaf;
    }
    if (one_way.size() <= 2 * most_pairs_summarised) {
      one_way.insert({sender, receiver});
    }
  }
  const std::optional<Coverage>& coverage = summary.result.coverage;
  summary.tested_all_pairs = summary.heading.settings.profile == Profile::nightly &&
                             summary.heading.settings.only_links.empty() && coverage &&
                             coverage->pairs_tested == coverage->pairs_possible;
  if (one_way.size() <= 2 * most_pairs_summarised && !summary.tested_all_pairs) {
    std::ranges::copy_if(one_way, std::back_inserter(summary.pairs), [&](const TestedPair& pair) {
      return pair.one < pair.other && one_way.contains({pair.other, pair.one});
    });
  }
}

void summarise_nodes(const RunRecord& record, RunSummary& summary) {
  std::vector<bool> fell_short(record.nodes.size(), !record.header.settings.only_links.empty());
  std::vector<bool> has_tested_link(record.nodes.size());
  for (const LostNode& lost : record.lost_nodes) {
    fell_short[lost.node] = true;
  }
  for (const LinkSummary& link : summary.links) {
    if (link.status != LinkStatus::untested) {
      has_tested_link[link.node] = true;
    } else if ((link.readings & reading::active_port) != 0) {
      fell_short[link.node] = true;
    }
  }
  for (NodeIndex index = 0; index < record.nodes.size(); ++index) {
    const NodeInventory& node = record.nodes[index];
    summary.nodes.push_back({node.host, has_tested_link[index] && !fell_short[index],
                             static_cast<int>(node.ports.size() + node.gpus.size()), node.kernel,
                             node.gpu_driver_version});
  }
}

}  // namespace

RunSummary summarise(const RunRecord& record, const RunResult& result) {
  RunSummary summary;
  summary.heading.source = record.header.source;
  summary.heading.started = record.header.started;
  summary.heading.settings = record.header.settings;
  summary.heading.command = record.header.command;
  summary.heading.has_fault = std::ranges::count(result.findings, Severity::fault, &Finding::severity) > 0;
  summary.thresholds = record.header.thresholds;
  summary.completed = record.end && record.end->ending == Ending::completed;
  summary.result = result;
  summary.result.repairs.clear();
  const auto details = std::make_shared<const RunDetails>(
      RunDetails{std::exchange(summary.result.links, {}), std::exchange(summary.result.switch_links, {})});
  summary.read_details = [details] { return *details; };
  const Summariser summariser(record, result);
  summary.links.reserve(record.links.size());
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    summary.links.push_back(summariser.link(link));
  }
  for (const SwitchLinkResult& judged : result.switch_links) {
    summary.switch_links.push_back({judged.link.id, judged.status});
  }
  summarise_flows(record, summary);
  summarise_nodes(record, summary);
  return summary;
}

}  // namespace fabric_probe
