#include "record/link_evidence.hpp"

#include <algorithm>

namespace fabric_probe {

std::optional<LinkIndex> link_with_id(const RunRecord& record, std::string_view id) {
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    if (id.starts_with(record.node_of(link).host) && record.link_id(link) == id) {
      return link;
    }
  }
  return std::nullopt;
}

const NodeSnapshot* saved_node_snapshot(const RunRecord& record, LinkIndex link, Moment moment) {
  for (const TakenSnapshot& taken : record.snapshots) {
    if (taken.node == record.links[link].node && taken.moment == moment) {
      return &taken.snapshot;
    }
  }
  return nullptr;
}

const PortSnapshot* saved_port_snapshot(const RunRecord& record, LinkIndex link, Moment moment) {
  const NodeSnapshot* node = saved_node_snapshot(record, link, moment);
  if (node == nullptr) {
    return nullptr;
  }
  const auto port = std::ranges::find(node->ports, record.links[link].port, &PortSnapshot::port);
  return port == node->ports.end() ? nullptr : &*port;
}

const ModuleReading* saved_module(const RunRecord& record, LinkIndex link) {
  for (const Moment moment : {Moment::end, Moment::start}) {
    const PortSnapshot* port = saved_port_snapshot(record, link, moment);
    if (port != nullptr && port->physical && port->physical->module) {
      return &*port->physical->module;
    }
  }
  return nullptr;
}

bool shows_congestion(const FlowSample& flow) {
  const auto rose = [](const std::optional<CounterSet>& changes) {
    return changes && std::ranges::any_of(*changes, [](const CounterValue& value) {
             return value.counter->kind == CounterKind::congestion && !value.absent && value.count > 0;
           });
  };
  return rose(flow.sender_counters) || rose(flow.receiver_counters);
}

std::vector<const Finding*> findings_against(const RunResult& result, std::string_view id) {
  std::vector<const Finding*> against;
  for (const Finding& finding : result.findings) {
    if (finding.severity != Severity::note && std::ranges::find(finding.links, id) != finding.links.end()) {
      against.push_back(&finding);
    }
  }
  return against;
}

}  // namespace fabric_probe
