#include "runner/run/switch_watch.hpp"

#include <algorithm>
#include <set>

#include "diagnosis/switches/static_routes.hpp"
#include "runner/schedule/table_crossings.hpp"

namespace fabric_probe {
namespace {

/// For each of the two sweeps, so that most of the run is left for flows.
constexpr double share_of_deadline_for_a_sweep = 0.2;
/// The closing sweep may be slower than the opening one, and the forwarding tables follow it.
constexpr double sweeps_kept_for_closing = 1.5;

SweepScope infiniband_links_of(const RunRecord& record) {
  SweepScope scope;
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    if (record.port_of(link).link_layer == LinkLayer::infiniband) {
      const auto rail = static_cast<std::size_t>(record.links[link].rail);
      scope.rails.resize(std::max(scope.rails.size(), rail + 1));
      scope.rails[rail].push_back(record.port_of(link).guid);
    }
  }
  return scope;
}

}  // namespace

Seconds SwitchWatch::time_left() const {
  return std::max(Seconds(0), record_.header.settings.deadline - cluster_.now());
}

Seconds SwitchWatch::open() {
  const ProbeSettings& settings = record_.header.settings;
  if (!settings.switch_counters || cluster_.interrupted()) {
    return Seconds(0);
  }
  scope_ = infiniband_links_of(record_);
  if (cluster_.own_switches() == nullptr && record_.header.source == Source::measured) {
    hardware_ = make_infiniband_collector();
  }
  SwitchCollector* const collector = hardware_ ? hardware_.get() : cluster_.own_switches();
  SwitchSweep sweep =
      scope_.rails.empty() ? SwitchSweep{.omissions = {"--switch-counters reads InfiniBand, and the job has none"}}
      : collector == nullptr
          ? SwitchSweep{.omissions = {"simulated switches can be read only without mpirun"}}
          : collector->sweep(scope_, std::min(time_left(), settings.deadline * share_of_deadline_for_a_sweep));
  collector_ = sweep.nodes.empty() ? nullptr : collector;
  sweep.moment = Moment::start;
  add_swept_cables(sweep, record_);
  record_.switch_sweeps.push_back(std::make_shared<const SwitchSweep>(std::move(sweep)));
  return collector_ == nullptr ? Seconds(0) : record_.switch_sweeps.back()->took * sweeps_kept_for_closing;
}

std::vector<Round> SwitchWatch::further_rounds() {
  const ProbeSettings& settings = record_.header.settings;
  const auto is_asked_for = [&](const SwitchLink& link) {
    return std::ranges::count(settings.only_links, link.id) > 0;
  };
  if (collector_ == nullptr ||
      (!settings.only_links.empty() && std::ranges::none_of(record_.switch_links, is_asked_for))) {
    return {};
  }
  return rounds_over_idle_cables(record_, *record_.switch_sweeps.back(), *collector_,
                                 time_left() * share_of_deadline_for_a_sweep);
}

void SwitchWatch::close() {
  if (collector_ == nullptr || cluster_.interrupted()) {
    return;
  }
  const auto before = record_.switch_sweeps.back();
  const Seconds limit = record_.header.settings.deadline * share_of_deadline_for_a_sweep;
  const auto after = std::make_shared<const SwitchSweep>(collector_->sweep(scope_, std::min(limit, time_left())));
  record_.switch_sweeps.push_back(after);
  add_routes(*before, *after);
}

/// Acknowledgements have a route of their own, so each pair is followed both ways.
void SwitchWatch::add_routes(const SwitchSweep& before, const SwitchSweep& after) {
  std::set<std::pair<LinkIndex, LinkIndex>> pairs;
  for (const FlowSample& flow : record_.flows) {
    const LinkIndex sender = flow.plan.sender.link;
    const LinkIndex receiver = flow.plan.receiver.link;
    if (sender != receiver && record_.links[sender].rail == record_.links[receiver].rail &&
        record_.port_of(sender).link_layer == LinkLayer::infiniband) {
      pairs.insert({{sender, receiver}, {receiver, sender}});
    }
  }
  std::vector<AdapterPair> adapters;
  std::vector<TableRoute> routes;
  for (const auto& [sender, receiver] : pairs) {
    adapters.push_back({record_.port_of(sender).guid, record_.port_of(receiver).guid});
    routes.push_back({sender, receiver});
  }
  std::vector<ForwardingPath> paths = collector_->forwarding_paths(adapters, time_left() / 2);
  for (std::size_t index = 0; index < routes.size(); ++index) {
    routes[index].exit_ports = std::move(paths[index]);
  }
  std::ranges::move(routes_borne_out(record_, before, after, routes), std::back_inserter(record_.routes));
}

}  // namespace fabric_probe
