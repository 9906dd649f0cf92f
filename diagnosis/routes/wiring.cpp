#include "diagnosis/routes/wiring.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>
#include <unordered_map>

namespace fabric_probe {
namespace {

std::size_t way_number(CableWay way) {
  return std::size_t{way.cable} * 2 + (way.reversed ? 1 : 0);
}

std::optional<LinkIndex> next_link_of_node(const RunRecord& record, LinkIndex link) {
  for (const LinkIndex other : {link + 1, link - 1}) {  // the second may wrap past the end
    if (other < record.links.size() && record.links[other].node == record.links[link].node) {
      return other;
    }
  }
  return std::nullopt;
}

/// By route: another trace of it has more answers, or as many and is later.
std::vector<bool> superseded_routes(const RunRecord& record, const IndexLists& routes_from) {
  const auto rank = [&](RouteIndex index) {
    return std::pair(std::ranges::count_if(record.routes[index].trace.hops, &RouteHop::answered), index);
  };
  std::vector<bool> is_superseded;
  for (RouteIndex index = 0; index < record.routes.size(); ++index) {
    const TracedRoute& route = record.routes[index];
    is_superseded.push_back(std::ranges::any_of(routes_from[route.sender], [&](RouteIndex other) {
      const TracedRoute& again = record.routes[other];
      return again.flow_label == route.flow_label && again.receiver == route.receiver && rank(other) > rank(index);
    }));
  }
  return is_superseded;
}

}  // namespace

/// Places each answer on a cable first. What no router answered is then told by elimination.
class WiringBuilder {
 public:
  WiringBuilder(const RunRecord& record, Wiring& wiring)
      : record_(record), wiring_(wiring), routers_(wiring.routers_), ways_from_(routers_.count()) {
    for (CableIndex cable = 0; cable < record.switch_links.size(); ++cable) {
      file_cable(cable);
    }
  }

  void build(const std::vector<bool>& is_superseded) {
    for (const TracedRoute& route : record_.routes) {
      for (std::size_t at = 1; at < route.trace.hops.size(); ++at) {
        note_answer(route, at);
      }
    }
    std::vector<std::pair<RouteIndex, HopIndex>> crossings;
    for (RouteIndex index = 0; index < record_.routes.size(); ++index) {
      const TracedRoute& route = record_.routes[index];
      bool is_whole = route.trace.outcome == TraceOutcome::traced && !is_superseded[index];
      for (std::size_t at = 1; at < route.trace.hops.size() && !is_superseded[index]; ++at) {
        const HopIndex hop = hop_into(route, at);
        is_whole = is_whole && hop != no_hop && wiring_.hops_[hop].was_answered;
        if (hop != no_hop) {
          crossings.emplace_back(index, hop);
        }
        if (const RouterIndex router = router_at(route, at); router != no_router && at + 1 < route.trace.hops.size()) {
          crossings.emplace_back(index, hop_for({.from = router, .to = router, .was_answered = true}));
        }
      }
      wiring_.route_is_whole_.push_back(is_whole);
    }
    wiring_.route_hops_ = IndexLists(record_.routes.size(), [&](const auto& file) {
      for (const auto& [route, hop] : crossings) {
        file(route, hop);
      }
    });
    wiring_.routes_across_ = IndexLists(wiring_.hops_.size(), [&](const auto& file) {
      for (const auto& [route, hop] : crossings) {
        file(hop, route);
      }
    });
  }

 private:
  RouterIndex router_of(const SwitchLinkEnd& end) const {
    return end.place.switch_name.empty() ? routers_.with_address(end.address) : routers_.named(end.place.switch_name);
  }

  void file_cable(CableIndex cable) {
    for (const CableWay way : {CableWay{cable, false}, CableWay{cable, true}}) {
      const SwitchLinkEnd& end = wiring_.receiving_end(way);
      ways_into_[end.address.empty() ? to_text(end.place) : end.address].push_back(way);
      destination_.push_back(router_of(end));
      is_answered_.push_back(false);
      ways_from_[router_of(wiring_.sending_end(way))].push_back(way);
    }
  }

  RouterIndex origin_of(CableWay way) const { return destination_[way_number({way.cable, !way.reversed})]; }

  /// The router at a place in a route: by its own answer, or by the cable on which the next one answered.
  RouterIndex router_at(const TracedRoute& route, std::size_t at) const {
    const std::vector<RouteHop>& hops = route.trace.hops;
    if (at == 0 || at + 1 == hops.size()) {
      return routers_.leaf_of(at == 0 ? route.sender : route.receiver);
    }
    if (hops[at].answered()) {
      return routers_.with_address(hops[at].address);
    }
    const auto next = ways_into_.find(hops[at + 1].address);
    return next != ways_into_.end() && next->second.size() == 1 ? origin_of(next->second.front()) : no_router;
  }

  /// The cables on which this answer can have been given. Whatever contradicts the route's other answers is left out,
  /// as the address of a router that answers from another port than the packet came in by.
  std::vector<CableWay> ways_answering(const TracedRoute& route, std::size_t at) const {
    const RouteHop& answer = route.trace.hops[at];
    const RouterIndex from = router_at(route, at - 1);
    const auto found = ways_into_.find(answer.address);
    std::vector<CableWay> ways = found == ways_into_.end() ? std::vector<CableWay>() : found->second;
    std::erase_if(ways, [&](CableWay way) { return from != no_router && origin_of(way) != from; });
    if (ways.empty() && from != no_router) {
      ways = ways_between(from, router_at(route, at));
    }
    const auto has_other_name = [&](CableWay way) {
      const SwitchPort& port = wiring_.receiving_end(way).place;
      return port.port_name != answer.port_name && !answer.port_name.empty();
    };
    if (!std::ranges::all_of(ways, has_other_name)) {
      std::erase_if(ways, has_other_name);
    }
    return ways;
  }

  std::vector<CableWay> ways_between(RouterIndex from, RouterIndex to) const {
    std::vector<CableWay> ways;
    std::ranges::copy_if(ways_from_[from], std::back_inserter(ways),
                         [&](CableWay way) { return destination_[way_number(way)] == to; });
    return ways;
  }

  void note_answer(const TracedRoute& route, std::size_t at) {
    const RouteHop& answer = route.trace.hops[at];
    if (!answer.answered()) {
      return;
    }
    answered_steps_.emplace(router_at(route, at - 1), router_at(route, at));
    const auto is_mapped = [&](CableWay way) { return way.cable < record_.switch_links.size(); };
    const bool is_known =
        ways_into_.contains(answer.address) || std::ranges::any_of(ways_answering(route, at), is_mapped);
    const auto other = is_known ? std::nullopt : routers_.across_the_cable(answer.address);
    if (other) {
      const auto end_at = [&](const std::string& address, const std::string& port_name) {
        const std::string name(routers_.name_of(routers_.with_address(address)));
        return SwitchLinkEnd{.place = {.switch_name = name, .port_name = name.empty() ? "" : port_name},
                             .address = address};
      };
      SwitchLink cable{.one_end = end_at(*other, ""), .other_end = end_at(answer.address, answer.port_name)};
      // By its addresses alone, so that it has the same id in a run with another map.
      cable.id = switch_link_id({.address = *other}, {.address = answer.address});
      wiring_.unmapped_cables_.push_back(std::move(cable));
      file_cable(static_cast<CableIndex>(record_.switch_links.size() + wiring_.unmapped_cables_.size() - 1));
    }
    for (const CableWay way : ways_answering(route, at)) {
      is_answered_[way_number(way)] = true;
    }
  }

  std::vector<CableWay> never_answered(std::vector<CableWay> ways) const {
    std::erase_if(ways, [&](CableWay way) { return is_answered_[way_number(way)]; });
    return ways;
  }

  HopIndex hop_into(const TracedRoute& route, std::size_t at) {
    const std::vector<RouteHop>& answers = route.trace.hops;
    SwitchHop hop{router_at(route, at - 1), router_at(route, at)};
    if (hop.from == hop.to || (hop.from == no_router && ways_answering(route, at).empty())) {
      return no_hop;
    }
    if (answers[at].answered()) {
      hop.was_answered = true;
      hop.ways = ways_answering(route, at);
      // A parallel cable that no trace has shown may hide behind the same address.
      if (hop.from != no_router && answers[at].port_name.empty()) {
        std::ranges::copy(never_answered(ways_between(hop.from, hop.to)), std::back_inserter(hop.ways));
      }
      hop.port_name = hop.ways.empty() ? std::string_view(answers[at].port_name) : "";
    } else if (hop.from == no_router) {
      return no_hop;
    } else if (hop.to != no_router) {
      hop.ways = ways_between(hop.from, hop.to);
      if (hop.ways.empty() && answered_steps_.contains({hop.from, hop.to})) {
        return no_hop;
      }
      if (hop.ways.size() > 1) {
        hop.ways = never_answered(std::move(hop.ways));
        if (hop.ways.empty()) {
          return no_hop;
        }
      }
    } else {
      // The trace ended here, so it took a cable on which none has gone further.
      hop.ways = never_answered(ways_from_[hop.from]);
      const auto later = std::span(answers).subspan(at);
      if (std::ranges::any_of(later, &RouteHop::answered) || hop.ways.size() * 2 > ways_from_[hop.from].size() ||
          hop.ways.empty()) {
        return no_hop;
      }
      hop.to = hop.is_one_cable() ? destination_[way_number(hop.ways.front())] : no_router;
    }
    std::ranges::sort(hop.ways);
    return hop_for(std::move(hop));
  }

  HopIndex hop_for(SwitchHop hop) {
    const auto [found, is_new] = known_hops_.try_emplace({hop.from, hop.to, hop.ways, hop.port_name},
                                                         static_cast<HopIndex>(wiring_.hops_.size()));
    if (is_new) {
      wiring_.hops_.push_back(std::move(hop));
    } else if (hop.was_answered) {
      wiring_.hops_[found->second].was_answered = true;
    }
    return found->second;
  }

  const RunRecord& record_;
  Wiring& wiring_;
  const Routers& routers_;
  std::unordered_map<std::string, std::vector<CableWay>> ways_into_;  // by the address of the receiving port
  std::vector<std::vector<CableWay>> ways_from_;                      // by router
  std::vector<RouterIndex> destination_;                              // by way
  std::vector<bool> is_answered_;                                     // by way
  std::set<std::pair<RouterIndex, RouterIndex>> answered_steps_;
  std::map<std::tuple<RouterIndex, RouterIndex, std::vector<CableWay>, std::string_view>, HopIndex> known_hops_;
};

Wiring::Wiring(const RunRecord& record) : record_(&record) {
  if (std::ranges::none_of(record.routes, [](const TracedRoute& route) { return route.trace.hops.size() > 1; })) {
    return;
  }
  routers_ = Routers(record);
  links_on_ = IndexLists(routers_.count(), [&](const auto& file) {
    for (LinkIndex link = 0; link < record.links.size(); ++link) {
      file(routers_.leaf_of(link), link);
    }
  });
  if (!reason_to_distrust(record).empty()) {
    return;
  }
  const IndexLists routes_from(record.links.size(), [&](const auto& file) {
    for (RouteIndex index = 0; index < record.routes.size(); ++index) {
      file(record.routes[index].sender, index);
    }
  });
  WiringBuilder(record, *this).build(superseded_routes(record, routes_from));
  hops_at_ = IndexLists(routers_.count(), [&](const auto& file) {
    for (HopIndex hop = 0; hop < hops_.size(); ++hop) {
      for (const RouterIndex router : {hops_[hop].from, hops_[hop].to}) {
        if (router != no_router && !hops_[hop].is_through_a_switch()) {
          file(router, hop);
        }
      }
    }
  });
  routes_of_flow_ = IndexLists(record.flows.size(), [&](const auto& file) {
    for (std::size_t flow = 0; flow < record.flows.size(); ++flow) {
      const FlowPlan& plan = record.flows[flow].plan;
      for (const auto& [from, to] :
           {std::pair(plan.sender.link, plan.receiver.link), std::pair(plan.receiver.link, plan.sender.link)}) {
        for (const RouteIndex index : routes_from[from]) {
          // A route with no label is a forwarding table's, which holds for every queue pair.
          if (const TracedRoute& known = record.routes[index];
              known.receiver == to &&
              (known.flow_label == 0 ||
               std::ranges::count(flow_labels_of(plan, record.header.settings), known.flow_label) > 0)) {
            file(flow, index);
          }
        }
      }
    }
  });
}

const SwitchLink& Wiring::cable(CableIndex index) const {
  const std::vector<SwitchLink>& mapped = record_->switch_links;
  return index < mapped.size() ? mapped[index] : unmapped_cables_[index - mapped.size()];
}

const SwitchLinkEnd& Wiring::sending_end(CableWay way) const {
  return way.reversed ? cable(way.cable).other_end : cable(way.cable).one_end;
}

std::span<const LinkIndex> Wiring::links_on(RouterIndex router) const {
  return router == no_router ? std::span<const LinkIndex>() : links_on_[router];
}

std::vector<HopIndex> Wiring::alternatives_to(HopIndex hop) const {
  const SwitchHop& own = hops_[hop];
  std::set<HopIndex> others;
  if (own.is_through_a_switch()) {
    // The other ways out of the switches that lead here.
    for (const HopIndex near : hops_at_[own.to]) {
      for (const HopIndex other : hops_[near].to == own.to ? alternatives_to(near) : std::vector<HopIndex>()) {
        if (hops_[other].to != own.to) {
          others.insert(other);
        }
      }
    }
  } else {
    const bool by_its_end = own.from == no_router || (links_on(own.from).empty() && !links_on(own.to).empty());
    for (const HopIndex other : hops_at_[by_its_end ? own.to : own.from]) {
      if (other != hop && (by_its_end ? hops_[other].to == own.to : hops_[other].from == own.from)) {
        others.insert(other);
      }
    }
  }
  return {others.begin(), others.end()};
}

std::vector<std::pair<LinkIndex, LinkIndex>> Wiring::pairs_that_may_cross(HopIndex hop) const {
  const TracedRoute& known = route(routes_across(hop).back());
  const auto senders = links_on(routers_.leaf_of(known.sender));
  const auto receivers = links_on(routers_.leaf_of(known.receiver));
  const auto on_its_rail = std::ranges::count(record_->links, record_->links[known.sender].rail, &Link::rail);
  const bool has_two_leaves = on_its_rail == std::ssize(senders) + std::ssize(receivers);
  std::vector<std::pair<LinkIndex, LinkIndex>> pairs;
  for (std::size_t at = 0; at < senders.size(); ++at) {
    const LinkIndex receiver = receivers[(at + record_->routes.size()) % receivers.size()];
    pairs.emplace_back(senders[at], receiver);
    // On a rail of two leaves, every route up one cable comes down the same other one.
    if (const auto other = next_link_of_node(*record_, receiver); other && has_two_leaves) {
      pairs.emplace_back(senders[at], *other);
    }
    if (const auto other = next_link_of_node(*record_, senders[at]); other && has_two_leaves) {
      pairs.emplace_back(*other, receiver);
    }
  }
  return pairs;
}

std::vector<HopIndex> Wiring::hops_of_flow(std::size_t flow, bool both_ways) const {
  std::vector<HopIndex> crossed;
  for (const RouteIndex index : hops_.empty() ? std::span<const RouteIndex>() : routes_of_flow_[flow]) {
    if (both_ways || route(index).sender == record_->flows[flow].plan.sender.link) {
      std::ranges::copy_if(route_hops_[index], std::back_inserter(crossed),
                           [&](HopIndex hop) { return hops_[hop].was_answered || record_->flows[flow].failure; });
    }
  }
  std::ranges::sort(crossed);
  crossed.erase(std::unique(crossed.begin(), crossed.end()), crossed.end());
  return crossed;
}

bool Wiring::has_one_route(std::size_t flow) const {
  return !hops_.empty() && !routes_of_flow_[flow].empty() &&
         (record_->flows[flow].plan.one_route || record_->header.settings.queue_pairs == 1 ||
          route(routes_of_flow_[flow].front()).flow_label == 0);
}

bool Wiring::knows_all_hops(std::size_t flow, bool both_ways) const {
  if (hops_.empty()) {
    return false;
  }
  const FlowPlan& plan = record_->flows[flow].plan;
  const std::size_t labels = has_one_route(flow) ? 1 : record_->header.settings.queue_pairs;
  std::set<std::pair<LinkIndex, std::uint32_t>> whole;
  for (const RouteIndex index : routes_of_flow_[flow]) {
    if (route_is_whole_[index] && (both_ways || route(index).sender == plan.sender.link)) {
      whole.emplace(route(index).sender, route(index).flow_label);
    }
  }
  return whole.size() >= labels * (both_ways ? 2 : 1);
}

std::string reason_to_distrust(const RunRecord& record) {
  for (const TracedRoute& route : record.routes) {
    if (route.trace.outcome == TraceOutcome::hashes_queue_pair) {
      return "the switches hash on the queue pair's number, so no flow label fixes a route";
    }
    if (route.trace.outcome == TraceOutcome::varies) {
      return "the switches choose a route for each packet, by adaptive routing or spraying";
    }
  }
  return {};
}

std::vector<std::uint32_t> flow_labels_of(const FlowPlan& plan, const ProbeSettings& settings) {
  std::vector<std::uint32_t> labels(plan.one_route ? 1 : settings.queue_pairs);
  std::iota(labels.begin(), labels.end(), plan.flow_label);
  return labels;
}

}  // namespace fabric_probe
