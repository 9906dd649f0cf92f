#include "diagnosis/routes/routers.hpp"

#include <algorithm>
#include <unordered_set>

#include "record/addressing.hpp"

namespace fabric_probe {

std::optional<std::string> Routers::other_address(std::string_view address, CableSubnet subnet) {
  constexpr std::string_view ipv4_prefix = "::ffff:";
  const bool is_ipv4 = address.find(':') == std::string_view::npos;
  std::optional<Gid> bytes = parse_ip_address(address);
  if (!bytes || subnet == CableSubnet::unknown) {
    return std::nullopt;
  }
  const int place = bytes->back() % 4;
  if (subnet == CableSubnet::four_addresses && place != 1 && place != 2) {
    return std::nullopt;
  }
  bytes->back() ^= subnet == CableSubnet::two_addresses ? 1 : 3;
  return to_text(*bytes).substr(is_ipv4 ? ipv4_prefix.size() : 0);
}

/// The two ends of a leaf's uplink answer first and last in a trace. Loopback addresses that happen to be adjacent are
/// of one tier, and do not.
Routers::CableSubnet Routers::infer_cable_subnet(const RunRecord& record) {
  std::unordered_set<std::string_view> above_leaves;
  std::unordered_set<std::string_view> on_leaves;
  for (const TracedRoute& route : record.routes) {
    if (const auto& hops = route.trace.hops; hops.size() > 2) {
      above_leaves.insert(hops[1].address);
      on_leaves.insert(hops.back().address);
    }
  }
  above_leaves.erase("");
  on_leaves.erase("");
  const auto pairs_with = [&](CableSubnet subnet) {
    return std::ranges::count_if(on_leaves, [&](std::string_view address) {
      const auto other = other_address(address, subnet);
      return other && above_leaves.contains(*other) && !on_leaves.contains(*other);
    });
  };
  const auto of_two = pairs_with(CableSubnet::two_addresses);
  const auto of_four = pairs_with(CableSubnet::four_addresses);
  if (std::max(of_two, of_four) < 2 || std::max(of_two, of_four) * 2 <= std::ssize(on_leaves)) {
    return CableSubnet::unknown;
  }
  return of_two >= of_four ? CableSubnet::two_addresses : CableSubnet::four_addresses;
}

Routers::Routers(const RunRecord& record) : cable_subnet_(infer_cable_subnet(record)) {
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    add();
  }
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    if (const auto& port = record.links[link].switch_port) {
      join(link, add_name(port->switch_name));
    }
  }
  for (const SwitchLink& cable : record.switch_links) {
    for (const SwitchLinkEnd* end : {&cable.one_end, &cable.other_end}) {
      const RouterIndex router = add_name(end->place.switch_name);
      join(router, add_address(end->address.empty() ? to_text(end->place) : end->address));
      if (!end->place.port_name.empty()) {
        const SwitchLinkEnd& other = end == &cable.one_end ? cable.other_end : cable.one_end;
        across_named_ports_.try_emplace({end->place.switch_name, end->place.port_name},
                                        add_name(other.place.switch_name));
      }
    }
  }
  for (const TracedRoute& route : record.routes) {
    learn_from(route);
  }
  for (RouterIndex router = 0; router < parents_.size(); ++router) {
    parents_[router] = root_of(router);
  }
}

RouterIndex Routers::add() {
  parents_.push_back(static_cast<RouterIndex>(parents_.size()));
  names_.emplace_back();
  addresses_.emplace_back();
  return parents_.back();
}

RouterIndex Routers::add_name(std::string_view name) {
  const auto [found, is_new] = by_name_.try_emplace(name, no_router);
  if (is_new) {
    found->second = add();
    names_.back() = name;
  }
  return found->second;
}

RouterIndex Routers::add_address(std::string_view address) {
  const auto [found, is_new] = by_address_.try_emplace(std::string(address), no_router);
  if (is_new) {
    found->second = add();
    addresses_.back() = found->first;
  }
  return found->second;
}

RouterIndex Routers::root_of(RouterIndex router) {
  while (parents_[router] != router) {
    router = parents_[router] = parents_[parents_[router]];
  }
  return router;
}

/// Switches that a map names apart stay apart: leaves that only bridge share the router above them.
void Routers::join(RouterIndex one, RouterIndex other) {
  one = root_of(one);
  other = root_of(other);
  if (one == other || (!names_[one].empty() && !names_[other].empty())) {
    return;
  }
  const auto [kept, merged] = std::pair(std::min(one, other), std::max(one, other));
  parents_[merged] = kept;
  names_[kept] = names_[kept].empty() ? names_[merged] : names_[kept];
  addresses_[kept] = addresses_[kept].empty() ? addresses_[merged] : addresses_[kept];
}

void Routers::learn_from(const TracedRoute& route) {
  const std::vector<RouteHop>& hops = route.trace.hops;
  RouterIndex previous = no_router;
  for (std::size_t at = 0; at < hops.size(); ++at) {
    RouterIndex router = hops[at].answered() ? add_address(hops[at].address) : no_router;
    if (at > 0 && router != no_router && cable_subnet_ != CableSubnet::unknown) {
      const auto [upstream, is_new] = upstream_of_.try_emplace(hops[at].address, no_router);
      if (const auto other = is_new ? across_the_cable(hops[at].address) : std::nullopt) {
        upstream->second = add_address(*other);
      }
      // Where packets take routes at random, two answers need not come from one route.
      if (upstream->second != no_router && previous != no_router && route.trace.outcome != TraceOutcome::varies) {
        join(previous, upstream->second);
      }
    }
    for (const auto& [is_its_leaf, link] :
         {std::pair(at == 0, route.sender), {at + 1 == hops.size(), route.receiver}}) {
      if (is_its_leaf) {
        router = router == no_router ? link : router;
        join(link, router);
      }
    }
    if (previous != no_router && router != no_router && route.trace.outcome != TraceOutcome::varies) {
      const auto across = across_named_ports_.find({names_[root_of(router)], hops[at].port_name});
      if (across != across_named_ports_.end()) {
        join(previous, across->second);
      }
    }
    previous = router;
  }
}

RouterIndex Routers::with_address(std::string_view address) const {
  const auto found = by_address_.find(std::string(address));
  return found == by_address_.end() ? no_router : parents_[found->second];
}

RouterIndex Routers::named(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? no_router : parents_[found->second];
}

std::optional<std::string> Routers::across_the_cable(std::string_view address) const {
  return other_address(address, cable_subnet_);
}

}  // namespace fabric_probe
