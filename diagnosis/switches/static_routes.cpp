#include "diagnosis/switches/static_routes.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <unordered_map>

#include "diagnosis/switches/port_growth.hpp"
#include "record/switch_identity.hpp"

namespace fabric_probe {
namespace {

/// Headers, warm-up and resends are in a port's count and not in a flow's rate.
constexpr double load_tolerance = 0.12;
/// A port tells static routing from adaptive where the two would load it this differently.
constexpr double telling_difference = 0.25;
constexpr double least_share_borne_out = 0.9;

/// One direction of a cable between switches.
struct SwitchExit {
  const SweptEnd* far_end = nullptr;
  std::optional<double> counted_bytes;
  double routed_bytes = 0;
};
using SwitchExits = std::map<std::string, std::map<int, SwitchExit>>;  // by switch and port

SwitchExits exits_of(const std::vector<SweptCable>& cables, const SweepPair& sweeps) {
  SwitchExits exits;
  for (const SweptCable& cable : cables) {
    for (std::size_t end = 0; end < 2 && !cable.is_of_a_host(); ++end) {
      const SweptEnd& near_end = cable.ends.at(end);
      if (near_end.after != nullptr && near_end.after->peer && near_end.where.place.port) {
        const auto sent = growth_at(near_end, sweeps).grown.sent_bytes;
        exits[near_end.where.place.switch_name][*near_end.where.place.port] = {
            &cable.ends.at(1 - end), sent ? std::optional(static_cast<double>(*sent)) : std::nullopt};
      }
    }
  }
  return exits;
}

/// Absent where the route leaves the cables that were read. The last exit is towards the receiver.
std::optional<std::vector<SwitchExit*>> follow_route(const RunRecord& record, const TableRoute& route,
                                                     SwitchExits& exits) {
  const auto& leaf = record.links[route.sender].switch_port;
  if (!leaf || route.exit_ports.empty()) {
    return std::nullopt;
  }
  std::vector<SwitchExit*> taken;
  for (const int port : std::span(route.exit_ports).first(route.exit_ports.size() - 1)) {
    const auto at = exits.find(taken.empty() ? leaf->switch_name : taken.back()->far_end->where.place.switch_name);
    if (at == exits.end() || !at->second.contains(port)) {
      return std::nullopt;
    }
    taken.push_back(&at->second.at(port));
  }
  return taken;
}

double bytes_of_flow(const FlowSample& flow) {
  return flow.measured.throughput ? bytes_in(flow.measured.throughput->rate, flow.measured.active) : 0;
}

/// Adaptive routing loads a leaf's uplinks evenly. So only the uplinks that the tables load unevenly are evidence, and
/// nearly all of those must have carried what the tables give them.
void count_telling_uplinks(const std::map<int, SwitchExit>& uplinks, std::size_t& telling, std::size_t& borne_out) {
  double even = 0;
  for (const auto& [port, uplink] : uplinks) {
    even += uplink.routed_bytes / static_cast<double>(uplinks.size());
  }
  for (const auto& [port, uplink] : uplinks) {
    const double scale = std::max(uplink.routed_bytes, even);
    if (uplink.counted_bytes && std::abs(uplink.routed_bytes - even) > telling_difference * scale) {
      ++telling;
      borne_out += std::abs(*uplink.counted_bytes - uplink.routed_bytes) < load_tolerance * scale ? 1 : 0;
    }
  }
}

bool traffic_follows_tables(const RunRecord& record, const SwitchExits& exits) {
  std::map<std::string_view, const std::map<int, SwitchExit>*> leaves;
  for (const Link& link : record.links) {
    if (const auto leaf = link.switch_port ? exits.find(link.switch_port->switch_name) : exits.end();
        leaf != exits.end()) {
      leaves.emplace(leaf->first, &leaf->second);
    }
  }
  std::size_t telling = 0;
  std::size_t borne_out = 0;
  for (const auto& [name, uplinks] : leaves) {
    count_telling_uplinks(*uplinks, telling, borne_out);
  }
  return telling > 0 && static_cast<double>(borne_out) >= least_share_borne_out * static_cast<double>(telling);
}

}  // namespace

std::vector<TracedRoute> routes_borne_out(const RunRecord& record, const SwitchSweep& before, const SwitchSweep& after,
                                          std::span<const TableRoute> routes) {
  const std::vector<SweptCable> cables = join_swept_ports(&before, after, plan_of_run(record));
  SwitchExits exits = exits_of(cables, {&before, &after});
  std::map<std::pair<LinkIndex, LinkIndex>, std::vector<SwitchExit*>> followed;
  for (const TableRoute& route : routes) {
    if (auto taken = follow_route(record, route, exits)) {
      followed.emplace(std::pair(route.sender, route.receiver), std::move(*taken));
    }
  }
  for (const FlowSample& flow : record.flows) {
    if (const auto route = followed.find({flow.plan.sender.link, flow.plan.receiver.link}); route != followed.end()) {
      for (SwitchExit* taken : route->second) {
        taken->routed_bytes += bytes_of_flow(flow);
      }
    }
  }
  std::vector<TracedRoute> traced;
  if (!traffic_follows_tables(record, exits)) {
    return traced;
  }
  const auto carried_its_load = [](const SwitchExit* taken) {
    return taken->counted_bytes >= (1 - load_tolerance) * taken->routed_bytes;
  };
  for (const auto& [pair, taken] : followed) {
    if (std::ranges::all_of(taken, carried_its_load)) {
      Trace& trace = traced.emplace_back(TracedRoute{pair.first, pair.second}).trace;
      trace.hops.push_back({to_text(*record.links[pair.first].switch_port)});
      for (const SwitchExit* hop : taken) {
        trace.hops.push_back({to_text(hop->far_end->where.place)});
      }
    }
  }
  return traced;
}

void add_swept_cables(const SwitchSweep& sweep, RunRecord& record) {
  std::unordered_map<std::uint64_t, Link*> unplaced;
  for (LinkIndex index = 0; index < record.links.size(); ++index) {
    if (Link& link = record.links[index]; !link.switch_port || !names_a_port(*link.switch_port)) {
      unplaced.emplace(record.port_of(index).guid, &link);
    }
  }
  for (const SweptCable& cable : join_swept_ports(nullptr, sweep, plan_of_run(record))) {
    if (cable.ends[0].after == nullptr || !cable.ends[0].after->peer) {
      continue;
    }
    if (!cable.is_of_a_host() && !cable.is_planned && cable.against_the_plan.empty()) {
      record.switch_links.push_back(cable.as_switch_link());
    } else if (const auto link = unplaced.find(cable.ends[1].where.node_guid); link != unplaced.end()) {
      link->second->switch_port = cable.ends[0].where.place;
    }
  }
}

}  // namespace fabric_probe
