#include "runner/schedule/route_rounds.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "diagnosis/inquiry.hpp"
#include "runner/schedule/schedule.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

/// A router answers one host about six times at once, and then once a second.
constexpr std::size_t first_routes_per_link = 6;
constexpr std::size_t partners_per_link = 3;
constexpr std::size_t later_routes_per_link = 2;
constexpr std::size_t most_doubtful_routes_per_link = 12;
constexpr std::size_t first_traces_per_rail = 4;
/// A leaf with as many uplinks as hosts takes two rounds at the least, and four with routes drawn at random.
constexpr std::size_t most_prejob_rounds = 6;
constexpr std::size_t most_nightly_rounds = 64;
/// In each direction, of a cable that --link names.
constexpr int crossings_of_an_asked_cable = 3;

}  // namespace

RoutePlanner::RoutePlanner(const RunRecord& record, const Layout& layout)
    : record_(record),
      layout_(layout),
      flow_duration_(survey_duration(record)),
      works_(record.links.size()),
      needs_traces_(record.links.size(), true),
      first_route_flow_(record.flows.size()) {
  constexpr std::size_t enough_flows = 65536;
  std::vector<double> rates_gbps;
  std::vector<double> latencies_us;
  for (const FlowSample& flow : record.flows) {
    if (has_rate(flow) && crosses_the_fabric(flow)) {
      works_[flow.plan.sender.link] = works_[flow.plan.receiver.link] = true;
      if (rates_gbps.size() < enough_flows && !flow.plan.uses_gpu()) {
        rates_gbps.push_back(flow.measured.throughput->rate.value);
        latencies_us.push_back(flow.measured.latency.value_or(Latency{}).p50.count());
      }
    }
  }
  if (!rates_gbps.empty()) {
    const Thresholds& limits = record.header.thresholds;
    least_good_rate_ = Gbps{quantile(std::move(rates_gbps), 0.75) * (1 - limits.path_slow_share / 2)};
    most_good_latency_ = Micros{quantile(std::move(latencies_us), 0.75) * limits.latency_ratio};
  }
}

bool RoutePlanner::looks_bad(const FlowSample& retest) const {
  return !has_rate(retest) || retest.measured.throughput->rate < least_good_rate_ ||
         retest.measured.latency.value_or(Latency{}).p50 > most_good_latency_;
}

bool RoutePlanner::is_usable(LinkIndex link) const {
  return works_[link] && record_.port_of(link).link_layer == LinkLayer::ethernet;
}

std::size_t RoutePlanner::most_rounds() const {
  return record_.header.settings.profile == Profile::prejob ? most_prejob_rounds : most_nightly_rounds;
}

/// To a partner that is drawn from the whole rail, and is not known to share the leaf. Its own link where there is
/// none.
WantedTrace RoutePlanner::new_route(LinkIndex link, std::size_t turn) {
  constexpr std::uint64_t first_round_number = 1U << 30U;  // of no scheduled round
  const std::uint64_t number = first_round_number + (batches_ * first_routes_per_link + turn) * 2;
  const std::vector<LinkIndex>& rail = layout_.rails[record_.links[link].rail];
  // Each new partner costs answers too, to learn the length of the path.
  const std::size_t partner = (batches_ + turn) % partners_per_link;
  const std::size_t start =
      flow_label_for(record_.header.settings, first_round_number - 1, link) + partner * rail.size() / partners_per_link;
  WantedTrace wanted{link, link, flow_label_for(record_.header.settings, number, link)};
  constexpr std::size_t most_draws = 256;
  for (std::size_t draw = 0; draw < std::min(rail.size(), most_draws) && wanted.receiver == link; ++draw) {
    const LinkIndex other = rail[(start + draw * (rail.size() > most_draws ? most_draws + 1 : 1)) % rail.size()];
    wanted.receiver = is_usable(other) && !layout_.same_leaf(link, other) ? other : link;
  }
  return wanted;
}

std::vector<WantedTrace> RoutePlanner::first_traces() {
  std::vector<WantedTrace> wanted;
  for (const std::vector<LinkIndex>& rail : layout_.rails) {
    const std::size_t count = std::min(first_traces_per_rail, rail.size());
    for (std::size_t turn = 0; turn < count; ++turn) {
      const LinkIndex link = rail[turn * rail.size() / count];
      // Without a map, the far half of the rail is the likeliest to lie beyond the leaf.
      WantedTrace route = new_route(link, 0);
      const LinkIndex far = rail[(layout_.position[link] + rail.size() / 2) % rail.size()];
      route.receiver = is_usable(far) && !layout_.same_leaf(link, far) ? far : route.receiver;
      route.check_hashing = true;
      if (is_usable(link) && route.receiver != link) {
        wanted.push_back(route);
      }
    }
  }
  ++batches_;
  return wanted;
}

bool RoutePlanner::can_pin_routes() const {
  const auto is_answered_beyond_the_leaf = [](const TracedRoute& route) {
    const std::vector<RouteHop>& hops = route.trace.hops;
    return route.flow_label != 0 && hops.size() > 1 &&
           std::ranges::any_of(std::span(hops).subspan(1), &RouteHop::answered);
  };
  return std::ranges::any_of(record_.routes, is_answered_beyond_the_leaf) && reason_to_distrust(record_).empty();
}

std::vector<WantedTrace> RoutePlanner::more_traces() {
  const std::size_t count = batches_ <= 1 ? first_routes_per_link : later_routes_per_link;
  std::vector<WantedTrace> wanted;
  for (const std::vector<LinkIndex>& rail : layout_.rails) {
    for (const LinkIndex link : rail) {
      for (std::size_t turn = 0; turn < count && needs_traces_[link] && is_usable(link); ++turn) {
        if (WantedTrace route = new_route(link, turn); route.receiver != link) {
          if (batches_ > 1 && turn % 2 == 1) {
            std::swap(route.sender, route.receiver);
          }
          wanted.push_back(route);
        }
      }
    }
  }
  ++batches_;
  return wanted;
}

std::vector<WantedTrace> RoutePlanner::traces_between(std::span<const std::pair<LinkIndex, LinkIndex>> pairs) {
  std::vector<WantedTrace> wanted;
  for (const auto& [sender, receiver] : std::set(pairs.begin(), pairs.end())) {
    const bool is_fit = is_usable(sender) && is_usable(receiver);
    for (std::size_t turn = 0; turn < first_routes_per_link && is_fit; ++turn) {
      wanted.push_back({sender, receiver, new_route(sender, turn).flow_label});
    }
  }
  ++batches_;
  return wanted;
}

std::vector<int> RoutePlanner::crossings_wanted(const Wiring& wiring) const {
  std::vector<int> wanted;
  for (const SwitchHop& hop : wiring.hops()) {
    const bool is_asked = std::ranges::any_of(hop.ways, [&](CableWay way) {
      return std::ranges::count(layout_.asked_switch_links, wiring.cable(way.cable).id) > 0;
    });
    // Which of several cables a route takes is left to chance.
    const int usual = hop.ways.size() > 1 ? 2 * static_cast<int>(hop.ways.size()) : 1;
    wanted.push_back(hop.is_through_a_switch() ? 0 : is_asked ? usual * crossings_of_an_asked_cable : usual);
  }
  for (std::size_t flow = first_route_flow_; flow < record_.flows.size(); ++flow) {
    const FlowSample& sample = record_.flows[flow];
    for (const HopIndex hop : sample.plan.one_route ? wiring.hops_of_flow(flow, false) : std::vector<HopIndex>()) {
      // A flow that died tested nothing but the hop at which its trace died too.
      wanted[hop] -= wanted[hop] > 0 && (has_rate(sample) || !wiring.hops()[hop].was_answered) ? 1 : 0;
    }
  }
  return wanted;
}

Round RoutePlanner::next_round() {
  const Wiring wiring(record_);
  std::vector<int> wanted = crossings_wanted(wiring);
  // Among thousands of cables, the last few would cost every job a round each.
  constexpr std::ptrdiff_t hops_for_each_left_out = 100;
  if (record_.header.settings.profile == Profile::prejob && layout_.asked_switch_links.empty() &&
      std::ranges::count_if(wanted, [](int more) { return more > 0; }) * hops_for_each_left_out < std::ssize(wanted)) {
    return {};
  }
  // The routes that cross the most go first, and among those the ones with a hop that few others cross.
  std::vector<std::tuple<int, std::size_t, RouteIndex>> ranked;
  for (RouteIndex index = 0; index < record_.routes.size() && !wanted.empty(); ++index) {
    int gain = 0;
    std::size_t fewest_routes = record_.routes.size();
    for (const HopIndex hop : wiring.hops_of_route(index)) {
      gain += std::min(wanted[hop], crossings_of_an_asked_cable);
      fewest_routes = wanted[hop] > 0 ? std::min(fewest_routes, wiring.routes_across(hop).size()) : fewest_routes;
    }
    if (gain > 0) {
      ranked.emplace_back(-gain, fewest_routes, index);
    }
  }
  std::ranges::sort(ranked);
  std::set<std::pair<LinkIndex, std::uint32_t>> tried;
  for (const FlowSample& flow : std::span(record_.flows).subspan(first_route_flow_)) {
    tried.emplace(flow.plan.sender.link, flow.plan.flow_label);
  }
  Round round;
  std::vector<bool> is_busy(record_.links.size());
  std::vector<bool> is_taken(wanted.size());
  for (const auto& [gain, fewest_routes, index] : ranked) {
    const TracedRoute& route = record_.routes[index];
    const auto hops = wiring.hops_of_route(index);
    if (tried.contains({route.sender, route.flow_label}) || is_busy[route.sender] || is_busy[route.receiver] ||
        std::ranges::any_of(hops, [&](HopIndex hop) { return is_taken[hop]; })) {
      continue;
    }
    is_busy[route.sender] = is_busy[route.receiver] = true;
    for (const HopIndex hop : hops) {
      is_taken[hop] = !wiring.hops()[hop].is_through_a_switch();
      --wanted[hop];
    }
    round.push_back({.sender = {route.sender},
                     .receiver = {route.receiver},
                     .duration = flow_duration_,
                     .flow_label = route.flow_label,
                     .one_route = true});
  }
  // A leaf's traces go on while this round has work there, since a cable that none has shown may yet turn up.
  needs_traces_.assign(needs_traces_.size(), false);
  for (HopIndex hop = 0; hop < wanted.size(); ++hop) {
    for (const RouterIndex router : {wiring.hops()[hop].from, wiring.hops()[hop].to}) {
      const bool is_open = wanted[hop] > 0 || (wanted[hop] == 0 && is_taken[hop]);
      for (const LinkIndex link : is_open ? wiring.links_on(router) : std::span<const LinkIndex>()) {
        needs_traces_[link] = true;
      }
    }
  }
  return round;
}

std::vector<WantedTrace> RoutePlanner::traces_of_doubtful_flows() {
  std::map<LinkIndex, std::set<std::pair<LinkIndex, std::uint32_t>>> by_sender;
  const auto want = [&](LinkIndex from, LinkIndex to, std::uint32_t label) {
    if (auto& routes = by_sender[from]; routes.size() < most_doubtful_routes_per_link) {
      routes.emplace(to, label);
    }
  };
  for (const FlowSample& flow :
       std::span(record_.flows).subspan(std::exchange(flows_looked_at_, record_.flows.size()))) {
    const LinkIndex from = flow.plan.sender.link;
    const LinkIndex to = flow.plan.receiver.link;
    const bool is_silent = flow.failure && flow.failure->cause == FailureCause::no_answer;
    const auto has_lost = [](const std::optional<CounterSet>& changes) {
      return changes && counter_total(*changes, CounterKind::sequence_error) > 0;
    };
    if (!crosses_the_fabric(flow) || layout_.same_leaf(from, to) || !is_usable(from) || !is_usable(to) ||
        !(is_silent || (is_retest(flow) && looks_bad(flow)) || has_lost(flow.sender_counters) ||
          has_lost(flow.receiver_counters))) {
      continue;
    }
    for (const std::uint32_t label : flow_labels_of(flow.plan, record_.header.settings)) {
      want(from, to, label);
      if (is_silent) {
        want(to, from, label);
      }
    }
  }
  for (const TracedRoute& known : record_.routes) {
    const auto routes = by_sender.find(known.sender);
    if (routes != by_sender.end() && std::ranges::all_of(known.trace.hops, &RouteHop::answered)) {
      routes->second.erase({known.receiver, known.flow_label});
    }
  }
  std::vector<WantedTrace> wanted;
  for (const auto& [from, routes] : by_sender) {
    for (const auto& [to, label] : routes) {
      wanted.push_back({from, to, label});
    }
  }
  return wanted;
}

}  // namespace fabric_probe
