#include "diagnosis/inquiry.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <tuple>

#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

PartGraph graph_of(const RunRecord& record) {
  std::vector<FlowEndpoint> gpus;
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    for (const GpuIndex gpu : usable_gpus(record, link)) {
      gpus.push_back({link, gpu});
    }
  }
  return PartGraph(link_places(record), std::move(gpus));
}

/// Transmit waits, CNPs and ECN marks at both ends.
double congestion_per_packet(const FlowSample& flow) {
  const auto events = [](const std::optional<CounterSet>& changes) {
    return changes ? counter_total(*changes, CounterKind::congestion) : 0;
  };
  return static_cast<double>(events(flow.sender_counters) + events(flow.receiver_counters)) /
         static_cast<double>(std::max<std::uint64_t>(flow.measured.packets, 1));
}

/// Healthy flows wait a little too. A run begins between neighbours, whose flows seldom collide.
double usual_congestion_of(const RunRecord& record) {
  constexpr std::size_t enough_flows = 4096;
  std::vector<double> rates;
  for (const FlowSample& flow :
       std::span(record.flows).first(std::min({record.flows.size(), enough_flows, 2 * record.links.size()}))) {
    if (has_rate(flow)) {
      rates.push_back(congestion_per_packet(flow));
    }
  }
  return rates.empty() ? 0 : quantile(std::move(rates), 0.25);
}

}  // namespace

bool crosses_the_fabric(const FlowSample& flow) {
  const FlowPurpose purpose = flow.plan.purpose;
  return flow.plan.sender.link != flow.plan.receiver.link && purpose != FlowPurpose::gid_trial &&
         purpose != FlowPurpose::rail_trial;
}

bool is_comparable(const FlowSample& flow) {
  return crosses_the_fabric(flow) && flow.plan.purpose != FlowPurpose::duplex && !flow.plan.message_bytes;
}

Inquiry::Inquiry(const RunRecord& run)
    : record(run),
      limits(run.header.thresholds),
      layout(run),
      surveyed_for(survey_duration(run)),
      wiring(run),
      graph(graph_of(run)),
      can_repeat_routes(reason_to_distrust(run).empty()),
      node_lost(run.nodes.size()),
      set_aside(graph.end_count()),
      uncleared(run.links.size()),
      usual_congestion_per_packet_(usual_congestion_of(run)) {
  if (run.header.baseline) {
    if (const auto mismatch = baseline_mismatch(run.header)) {
      gaps.push_back({"comparison with the baseline", *mismatch});
    } else {
      baseline = &*run.header.baseline;
      expectations = match_baseline(run, *baseline);
    }
  }
  std::ranges::move(unmet_expectations(run, expectations), std::back_inserter(gaps));
  for (LinkIndex link = 0; link < run.links.size(); ++link) {
    if (layout.eligibility[link] == ProbeEligibility::probed) {
      probed.push_back(link);
    }
  }
  for (const LostNode& lost : run.lost_nodes) {
    node_lost[lost.node] = true;
  }
  flows_of = IndexLists(run.links.size(), [&](const auto& file) {
    for (FlowIndex index = 0; index < run.flows.size(); ++index) {
      const FlowPlan& plan = run.flows[index].plan;
      file(plan.sender.link, index);
      if (plan.receiver.link != plan.sender.link) {
        file(plan.receiver.link, index);
      }
    }
  });
  graph.set_wiring(wiring);
  add_software_groups();
  if (layout.leaf_count == 0) {
    infer_nearness();
  }
}

void Inquiry::infer_nearness() {
  constexpr std::size_t enough_flows = 8192;
  constexpr double most_near_share_of_far = 0.88;          // two more switches add at least this much
  constexpr double least_near_share_of_neighbours = 0.45;  // with two nodes on a leaf, every other neighbour shares it
  std::vector<double> latencies;
  std::vector<double> of_neighbours;
  for (const FlowSample& flow : std::span(record.flows).first(std::min(record.flows.size(), enough_flows))) {
    if (flow.measured.latency && is_comparable(flow) && !flow.plan.uses_gpu() && !is_retest(flow)) {
      latencies.push_back(flow.measured.latency->p50.count());
      const auto [first, second] =
          std::minmax(layout.position[flow.plan.sender.link], layout.position[flow.plan.receiver.link]);
      if (second - first == 1) {
        of_neighbours.push_back(latencies.back());
      }
    }
  }
  if (of_neighbours.empty()) {
    return;
  }
  const double near = quantile_below(latencies, 0.01);
  const double far = quantile_below(latencies, 0.8);
  if (near < far * most_near_share_of_far) {
    names_hide_leaves = quantile_below(std::move(of_neighbours), least_near_share_of_neighbours) > (near + far) / 2;
    near_latency_ = Micros{near + (far - near) / 3};
    // Traces say more on RoCE, and a software device's latency is that of its CPUs.
    if (record.port_of(0).link_layer == LinkLayer::infiniband) {
      far_latency_ = Micros{far - (far - near) / 3};
    }
  }
}

void Inquiry::add_software_groups() {
  using Versions = std::tuple<std::string_view, std::string_view, std::string_view>;
  std::map<Versions, std::vector<EndIndex>> by_versions;
  for (const LinkIndex link : probed) {
    const PortInventory& port = record.port_of(link);
    by_versions[{port.firmware, port.driver_version, record.node_of(link).kernel}].push_back(link);
  }
  for (auto& [versions, links] : by_versions) {
    if (links.size() * 2 <= probed.size()) {
      const auto& [firmware, driver, kernel] = versions;
      graph.add_group({PartKind::software,
                       fmt::format("firmware {}, driver {} and kernel {}", firmware, driver, kernel),
                       std::move(links)});
    }
  }
}

void Inquiry::set_aside_ends(std::span<const EndIndex> ends) {
  for (const EndIndex end : ends) {
    set_aside[end] = true;
  }
}

Contention Inquiry::contention_of(const FlowSample& flow) const {
  // Healthy flows differ by tens of times, and one that shares a cable waits thousands of times as much.
  constexpr double collision_ratio = 64;
  if (is_retest(flow) || is_imported() || layout.same_leaf(flow.plan.sender.link, flow.plan.receiver.link)) {
    return Contention::none;
  }
  if (flow.plan.one_route) {
    return Contention::avoided;
  }
  return congestion_per_packet(flow) > collision_ratio * usual_congestion_per_packet_ ? Contention::observed
                                                                                      : Contention::possible;
}

Nearness Inquiry::nearness_of(const FlowSample& flow) const {
  if (!flow.measured.latency || flow.plan.uses_gpu()) {
    return Nearness::unknown;
  }
  const Micros latency = flow.measured.latency->p50;
  return latency < near_latency_ ? Nearness::near : latency > far_latency_ ? Nearness::far : Nearness::unknown;
}

std::optional<Sample> Inquiry::sample_of(FlowIndex index) const {
  const FlowPlan& plan = flow(index).plan;
  const auto from = graph.end_of(plan.sender);
  const auto to = graph.end_of(plan.receiver);
  if (!from || !to || set_aside[*from] || set_aside[*to] || set_aside[plan.sender.link] ||
      set_aside[plan.receiver.link]) {
    return std::nullopt;
  }
  return Sample{.flow = index,
                .round = flow(index).round,
                .route = {{*from, *to}},
                .flow_label = can_repeat_routes ? plan.flow_label : 0,
                .contention = contention_of(flow(index)),
                .one_route = plan.one_route,
                .isolated = is_retest(flow(index)),
                .nearness = nearness_of(flow(index))};
}

}  // namespace fabric_probe
