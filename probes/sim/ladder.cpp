#include "probes/sim/ladder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "probes/sim/routes.hpp"
#include "record/messages.hpp"

namespace fabric_probe::sim {
namespace {

constexpr double hopeless_loss = 0.5;  // some packet then soon fails seven times in a row

Breakdown unanswered(const Flow& flow, FlowStage stage, Seconds active = {}) {
  if (stage < FlowStage::latency && flow.patience && *flow.patience < retry_exhaustion) {
    return {{.stage = stage,
             .cause = FailureCause::no_answer,
             .detail = fmt::format("no write completed for {:.1f} s", flow.patience->count())},
            {},
            *flow.patience};
  }
  return {{.stage = stage,
           .cause = FailureCause::no_answer,
           .completion_status = retry_exceeded_status,
           .detail = "transport retry counter exceeded"},
          active,
          (stage == FlowStage::bandwidth ? flow.lead_in() : Seconds{0}) + active + retry_exhaustion};
}

bool partitions_match(std::uint16_t first, std::uint16_t second) {
  constexpr int full_member = 0x8000;
  return (first | full_member) == (second | full_member) && ((first | second) & full_member) != 0;
}

bool rails_meet(const Fabric& fabric, PortId first, PortId second) {
  return !fabric.scenario().isolated_rails || fabric.rail_of(first) == fabric.rail_of(second);
}

bool reaches(const Fabric& fabric, const Flow& flow) {
  const PortId from = flow.sender.port;
  const PortId to = flow.receiver.port;
  return flow.sender.routable_gid && flow.receiver.routable_gid &&
         partitions_match(flow.sender.pkey, flow.receiver.pkey) && rails_meet(fabric, from, to) &&
         loss_of(fabric, flow, Way::data).worst < hopeless_loss &&
         loss_of(fabric, flow, Way::acknowledgements).worst < hopeless_loss;
}

/// Peer-to-peer traffic that the root complex refuses to turn round.
std::optional<Breakdown> refused_gpu_access(const Fabric& fabric, const Flow& flow) {
  if (flow.sender.gpu && fabric.port(flow.sender.port).tx.gpu_share == 0) {
    return Breakdown{
        {FlowStage::tiny_write, FailureCause::protection, FlowRole::sender, 4, {}, "local protection error"}};
  }
  if (flow.receiver.gpu && fabric.port(flow.receiver.port).rx.gpu_share == 0) {
    return Breakdown{
        {FlowStage::tiny_write, FailureCause::rejected, FlowRole::sender, 11, {}, "remote operation error"}};
  }
  return std::nullopt;
}

/// When a port goes down or the receiver's QPs vanish.
std::optional<Seconds> first_cut(const Fabric& fabric, const Flow& flow, Seconds start) {
  const Seconds end = start + flow.lead_in() + flow.duration;
  const Host& peer = fabric.host(fabric.node_of(flow.receiver.port));
  std::optional<Seconds> first;
  for (const auto cut :
       {fabric.down_during(flow.sender.port, start, end), fabric.down_during(flow.receiver.port, start, end),
        peer.crashes ? peer.silent_from : std::nullopt}) {
    if (cut && *cut <= end) {
      first = std::min(first.value_or(end), *cut);
    }
  }
  return first;
}

}  // namespace

bool neighbours_resolve(const Fabric& fabric, PortId first, PortId second) {
  return fabric.scenario().link_layer != LinkLayer::ethernet ||
         (rails_meet(fabric, first, second) && loss_at_the_ends(fabric, first, second) < 1 &&
          loss_at_the_ends(fabric, second, first) < 1);
}

std::optional<Breakdown> breakdown_of(const Fabric& fabric, const Flow& flow, Seconds start) {
  const auto cut = first_cut(fabric, flow, start);
  if ((cut && *cut < start + flow.lead_in()) || (!flow.loops_back() && !reaches(fabric, flow))) {
    return unanswered(flow, FlowStage::tiny_write);
  }
  if (auto refusal = refused_gpu_access(fabric, flow)) {
    return refusal;
  }
  const auto largest = static_cast<std::uint32_t>(std::min(fabric.port(flow.sender.port).largest_packet_bytes,
                                                           fabric.port(flow.receiver.port).largest_packet_bytes));
  if (largest < mtu_bytes && !flow.loops_back()) {
    Breakdown breakdown = unanswered(flow, FlowStage::full_write);
    breakdown.failure.largest_working_bytes = largest;
    return breakdown;
  }
  // A frozen node's adapter still takes writes, but nobody answers the latency test.
  if (const auto frozen = fabric.host(fabric.node_of(flow.receiver.port)).silent_from;
      frozen && *frozen < start + flow.lead_in()) {
    return Breakdown{{.stage = FlowStage::latency, .cause = FailureCause::no_answer, .detail = "no reply in time"},
                     {},
                     measure_overrun_limit / 2};
  }
  return cut ? std::optional{unanswered(flow, FlowStage::bandwidth, *cut - start - flow.lead_in())} : std::nullopt;
}

}  // namespace fabric_probe::sim
