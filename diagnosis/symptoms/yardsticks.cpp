#include "diagnosis/symptoms/yardsticks.hpp"

#include <algorithm>

#include "record/ceiling.hpp"
#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

/// Small messages, a shallow queue or a brief flow cannot fill a link, and that is no fault of the link.
bool settings_can_fill_a_link(const ProbeSettings& settings) {
  constexpr std::uint32_t least_message_bytes = 65536;
  constexpr int least_messages_in_flight = 16;
  constexpr Seconds least_duration{0.02};
  return settings.message_bytes.value_or(least_message_bytes) >= least_message_bytes &&
         settings.queue_depth.value_or(least_messages_in_flight) * settings.queue_pairs >= least_messages_in_flight &&
         settings.flow_duration >= least_duration;
}

bool trained_low(const Inquiry& inquiry, LinkIndex link) {
  return std::ranges::any_of(inquiry.blames, [&](const Blame& blame) {
    return blame.finding.code == FindingCode::low_rate && blame.finding.severity != Severity::note &&
           std::ranges::count(blame.affected, link) > 0;
  });
}

std::optional<Yardstick> strictest(const std::vector<Yardstick>& yardsticks) {
  return yardsticks.empty() ? std::nullopt : std::optional(std::ranges::max(yardsticks, {}, &Yardstick::pass_mark));
}

}  // namespace

std::optional<Gbps> approved_rate(const Inquiry& inquiry, EndIndex end, FlowRole role) {
  const auto [link, gpu, gid_index] = inquiry.graph.endpoint(end);
  const BaselineLink* own = inquiry.baseline != nullptr ? inquiry.expectations[link].own : nullptr;
  const auto of_role = [&](const auto& approved) { return role == FlowRole::sender ? approved.tx : approved.rx; };
  if (own == nullptr || !gpu) {
    return own == nullptr ? std::nullopt : of_role(*own);
  }
  const auto approved = std::ranges::find(own->gpus, inquiry.record.node_of(link).gpus[*gpu].pci, &BaselineGpu::pci);
  return approved == own->gpus.end() ? std::nullopt : of_role(*approved);
}

std::optional<Gbps> typical_approved_rate(const Inquiry& inquiry, std::span<const EndIndex> peers) {
  if (inquiry.baseline == nullptr) {
    return std::nullopt;
  }
  std::vector<double> rates;
  for (const EndIndex end : peers) {
    for (const FlowRole role : both_roles) {
      if (const auto rate = approved_rate(inquiry, end, role)) {
        rates.push_back(rate->value);
      }
    }
  }
  if (!rates.empty()) {
    return Gbps{typical_of_the_good(std::move(rates), inquiry.limits.slow_share)};
  }
  const LinkExpectation& of_model = inquiry.expectations[inquiry.graph.link_of(peers.front())];
  return inquiry.graph.is_gpu(peers.front()) ? of_model.model_gpu_throughput : of_model.model_throughput;
}

std::optional<Gbps> link_ceiling(const Inquiry& inquiry, LinkIndex link, RateFlows flows) {
  const NodeInventory& node = inquiry.record.node_of(link);
  const PortInventory& port = inquiry.record.port_of(link);
  const auto gpu = flows == RateFlows::cable_gpus ? inquiry.layout.cable_gpu[link] : std::nullopt;
  return gpu ? gpu_ceiling_above_host(node, port, node.gpus[*gpu]) : host_ceiling(node, port);
}

bool is_beyond_reach(const Inquiry& inquiry, LinkIndex link, RateFlows flows, Gbps rate) {
  const NodeInventory& node = inquiry.record.node_of(link);
  return flows == RateFlows::usual && needs_gpu_to_fill_cable(node, inquiry.record.links[link].port) &&
         (node.virtual_machine || rate > link_ceiling(inquiry, link, flows));
}

std::optional<Yardstick> link_yardstick(const Inquiry& inquiry, std::span<const EndIndex> links, RateFlows flows) {
  const NodeInventory& node = inquiry.record.node_of(links.front());
  const PortInventory& port = inquiry.record.port_of(links.front());
  const Thresholds& limits = inquiry.limits;
  const auto wire = wire_ceiling(port);
  std::vector<Yardstick> yardsticks;
  if (const auto ceiling = link_ceiling(inquiry, links.front(), flows);
      ceiling && settings_can_fill_a_link(inquiry.record.header.settings)) {
    yardsticks.push_back({{*ceiling, ceiling == wire ? RateBasis::wire_ceiling : RateBasis::pcie_ceiling},
                          1 - (node.virtual_machine ? limits.vm_ceiling_share : limits.ceiling_share)});
  }
  if (trained_low(inquiry, links.front())) {
    return strictest(yardsticks);
  }
  if (const auto approved = typical_approved_rate(inquiry, links);
      approved && !is_beyond_reach(inquiry, links.front(), flows, *approved)) {
    yardsticks.push_back({{*approved, RateBasis::baseline}, limits.slow_share});
  }
  if (const auto expected_rate = limits.expected_rate_of(port.model);
      expected_rate && !is_beyond_reach(inquiry, links.front(), flows, *expected_rate)) {
    // Users give the line rate as often as a measured one, and no healthy link carries payload at its line rate.
    const double payload_share = wire && *expected_rate > *wire ? *wire / *port.rate : 1;
    yardsticks.push_back({{*expected_rate, RateBasis::expected_rate}, 1 - payload_share * (1 - 2 * limits.slow_share)});
  }
  return strictest(yardsticks);
}

std::optional<Yardstick> gpu_yardstick(const Inquiry& inquiry, std::span<const EndIndex> gpus,
                                       const Rates::Peers& their_links) {
  const auto [link, gpu, gid_index] = inquiry.graph.endpoint(gpus.front());
  const NodeInventory& node = inquiry.record.node_of(link);
  // Through a CPU, GPUDirect is slow by design.
  const bool is_near = node.gpus[*gpu].distance <= Distance::pxb;
  const bool is_approved = is_near || approved_rate(inquiry, gpus.front(), FlowRole::sender);
  const auto approved = is_approved ? typical_approved_rate(inquiry, gpus) : std::nullopt;
  const auto approved_links = typical_approved_rate(inquiry, their_links.ends);
  if (approved && approved_links && their_links.typical) {
    // Where host memory has lost as much, the cause is the links' and is reported with them.
    return Yardstick{{*approved * std::min(1.0, *their_links.typical / *approved_links), RateBasis::baseline},
                     inquiry.limits.gpu_slow_share};
  }
  // A virtual machine's distances are made up.
  if (is_near && !node.virtual_machine && their_links.typical) {
    return Yardstick{{*their_links.typical, RateBasis::host_memory}, 1 - inquiry.limits.gpu_to_host_share};
  }
  return std::nullopt;
}

}  // namespace fabric_probe
