#include "topology/rails.hpp"

#include <algorithm>
#include <tuple>
#include <unordered_map>

#include "support/text.hpp"
#include "topology/maps/switch_ports.hpp"
#include "topology/rail_positions.hpp"

namespace fabric_probe {
namespace {

bool earlier_on_the_bus(const RailPort& first, const RailPort& second) {
  const PortInventory& a = *first.port;
  const PortInventory& b = *second.port;
  if (a.pci != b.pci) {
    return a.pci < b.pci;
  }
  if (!a.pci) {
    return a.software && b.software && natural_less(a.netdev, b.netdev);
  }
  return a.number < b.number;
}

std::vector<RailPorts> collect_rail_ports(std::span<const NodeInventory> nodes) {
  std::vector<RailPorts> ports(nodes.size());
  for (std::size_t node = 0; node < nodes.size(); ++node) {
    for (std::size_t index = 0; index < nodes[node].ports.size(); ++index) {
      if (const PortInventory& port = nodes[node].ports[index]; port.use == PortUse::rail) {
        ports[node].push_back({.index = static_cast<PortIndex>(index), .port = &port});
      }
    }
    std::ranges::stable_sort(ports[node], earlier_on_the_bus);
  }
  return ports;
}

/// Numbers the subnets that more than one port has; any other, such as a routed /31, says nothing about rails.
int number_subnets(std::span<RailPorts> ports) {
  std::unordered_map<std::string_view, std::vector<RailPort*>> members;
  for (RailPorts& node : ports) {
    for (RailPort& port : node) {
      if (!port.port->subnet.empty()) {
        members[port.port->subnet].push_back(&port);
      }
    }
  }
  std::vector<std::string_view> names;
  for (const auto& [name, its_ports] : members) {
    if (its_ports.size() > 1) {
      names.push_back(name);
    }
  }
  std::ranges::sort(names, natural_less);
  for (std::size_t number = 0; number < names.size(); ++number) {
    for (RailPort* port : members[names[number]]) {
      port->subnet = static_cast<int>(number);
    }
  }
  return static_cast<int>(names.size());
}

struct SubnetCensus {
  std::vector<int> ports_at;  // by position
  std::vector<NodeIndex> nodes;
  std::size_t most_on_one_node = 0;
  std::vector<int> homes;  // the positions that it belongs to

  bool is_home(int position) const { return std::ranges::find(homes, position) != homes.end(); }
};

std::vector<SubnetCensus> count_subnets(std::span<const RailPorts> ports, int subnet_count, int position_count) {
  std::vector<SubnetCensus> census(subnet_count, SubnetCensus{.ports_at = std::vector<int>(position_count)});
  for (NodeIndex node = 0; node < ports.size(); ++node) {
    for (const RailPort& port : ports[node]) {
      if (port.subnet == no_subnet) {
        continue;
      }
      SubnetCensus& subnet = census[port.subnet];
      ++subnet.ports_at[port.position];
      if (subnet.nodes.empty() || subnet.nodes.back() != node) {
        subnet.nodes.push_back(node);
        const auto here = std::ranges::count(ports[node], port.subnet, &RailPort::subnet);
        subnet.most_on_one_node = std::max(subnet.most_on_one_node, static_cast<std::size_t>(here));
      }
    }
  }
  return census;
}

/// A subnet belongs where most of its ports are. An even vote, as between two nodes, goes to a position that no
/// neighbouring subnet has taken.
void choose_homes(std::vector<SubnetCensus>& census, std::size_t node_count, int position_count) {
  std::vector<std::tuple<int, int, int>> claims;  // most ports first, then by subnet and position
  for (std::size_t subnet = 0; subnet < census.size(); ++subnet) {
    for (int position = 0; position < position_count; ++position) {
      if (const int count = census[subnet].ports_at[position]; count > 0) {
        claims.emplace_back(-count, static_cast<int>(subnet), position);
      }
    }
  }
  std::ranges::sort(claims);
  std::vector<bool> taken(node_count * position_count);
  for (const auto& claim : claims) {
    SubnetCensus& subnet = census[std::get<1>(claim)];
    const int position = std::get<2>(claim);
    const auto at = [&](NodeIndex node) { return std::size_t{node} * position_count + position; };
    const auto contested = std::ranges::count_if(subnet.nodes, [&](NodeIndex node) { return bool(taken[at(node)]); });
    if (subnet.homes.size() < subnet.most_on_one_node &&
        static_cast<std::size_t>(contested) * 2 <= subnet.nodes.size()) {
      subnet.homes.push_back(position);
      for (const NodeIndex node : subnet.nodes) {
        taken[at(node)] = true;
      }
    }
  }
}

/// Moves each port that is in another rail's subnet to that rail, where the node has room for it there.
void follow_subnets(RailPorts& ports, std::span<const SubnetCensus> census, std::size_t nodes_with_ports) {
  const auto strayed = [&](const RailPort& port) {
    return port.subnet != no_subnet && !census[port.subnet].is_home(port.position);
  };
  const auto is_free = [&](int rail) { return std::ranges::find(ports, rail, &RailPort::rail) == ports.end(); };
  const auto may_move = [&](const RailPort& port, int home) {
    const SubnetCensus& subnet = census[port.subnet];
    const auto holder = std::ranges::find(ports, home, &RailPort::position);
    const bool swapped = holder != ports.end() && strayed(*holder);
    const bool vacant = holder == ports.end() || holder->port->subnet.empty();
    // A leaf's subnet is routed, and need not follow rails at all, so it takes a clear majority to say that it does.
    const bool spans_cluster = subnet.nodes.size() * 2 > nodes_with_ports;
    const bool clear = subnet.ports_at[home] >= subnet.ports_at[port.position] * (spans_cluster ? 2 : 3);
    return is_free(home) && ((swapped && spans_cluster) || ((swapped || vacant) && clear));
  };
  for (RailPort& port : ports) {
    if (strayed(port)) {
      const std::vector<int>& homes = census[port.subnet].homes;
      const auto home = std::ranges::find_if(homes, [&](int candidate) { return may_move(port, candidate); });
      port.rail = home == homes.end() ? no_rail : *home;
    }
  }
  for (RailPort& port : ports) {
    if (port.rail == no_rail && is_free(port.position)) {
      port.rail = port.position;
    }
  }
  // Whoever lost its place takes one that a mover left.
  for (RailPort& port : ports) {
    if (port.rail == no_rail) {
      port.rail = std::ranges::find_if(ports, is_free, &RailPort::position)->position;
    }
  }
}

}  // namespace

std::vector<Link> match_rails(std::span<const NodeInventory> nodes, const FabricMap& map) {
  std::vector<RailPorts> ports = collect_rail_ports(nodes);
  const int subnet_count = number_subnets(ports);
  const int position_count = assign_positions(nodes, ports, subnet_count);
  std::vector<SubnetCensus> census = count_subnets(ports, subnet_count, position_count);
  if (subnet_count > 1) {
    choose_homes(census, nodes.size(), position_count);
  }
  const auto nodes_with_ports =
      nodes.size() - static_cast<std::size_t>(std::ranges::count_if(ports, std::ranges::empty));

  std::vector<Link> links;
  for (NodeIndex node = 0; node < nodes.size(); ++node) {
    follow_subnets(ports[node], census, nodes_with_ports);
    std::ranges::sort(ports[node], {}, &RailPort::rail);
    for (const RailPort& port : ports[node]) {
      // Without a PCI address or an interface, the order of the ports was only the order of their names.
      const bool has_position = port.port->pci || port.port->software;
      links.push_back({.node = node,
                       .port = port.index,
                       .rail = port.rail,
                       .position_rail = has_position ? port.position : port.rail});
    }
  }
  name_switch_ports(nodes, map, links);
  return links;
}

}  // namespace fabric_probe
