#include "probes/sim/flow_control.hpp"

#include <algorithm>

#include "probes/sim/traffic.hpp"

namespace fabric_probe::sim {
namespace {

constexpr Priority lossless_priority = 3;
/// ECN slows senders only after a round trip, so a queue without PFC still overflows now and then.
constexpr double overflow_loss_with_ecn = 3e-5;
constexpr double overflow_loss_without_ecn = 1e-2;
constexpr double packets_resent_per_gap = 150;  // all that is in flight behind a full queue
constexpr double paused_share_with_ecn = 0.02;  // of the time that a sender is held back
/// How much more a sender takes that ignores CNPs, beside those that obey them.
constexpr double deaf_sender_weight = 30;
constexpr double pause_frames_per_s = 40e3;
constexpr Seconds stall_warning_interval{2};

Priority priority_from(const Fabric& fabric, PortId sender) {
  const Qos& qos = fabric.port(sender).qos;
  const NodeInventory job{.nccl_settings = fabric.host(fabric.node_of(sender)).nccl_settings};
  const int traffic_class = qos.traffic_class != 0 ? qos.traffic_class : job_traffic_class(job).value_or(0);
  return static_cast<Priority>(traffic_class >> 5);
}

bool obeys_ecn(const Fabric& fabric, PortId sender, PortId receiver) {
  const Qos& at_receiver = fabric.port(receiver).qos;
  return fabric.port(sender).qos.ecn && at_receiver.ecn && at_receiver.switch_marks;
}

double share_of_incast(const Fabric& fabric, const Flow& flow, const IncastSenders& incasts) {
  const auto incast = incasts.find(flow.receiver.port);
  if (incast == incasts.end()) {
    return 1;
  }
  const auto weight_of = [&](PortId sender) {
    return obeys_ecn(fabric, sender, flow.receiver.port) ? 1 : deaf_sender_weight;
  };
  double weights = 0;
  for (const PortId sender : incast->second) {
    weights += weight_of(sender);
  }
  return weight_of(flow.sender.port) / weights;
}

void lose_to_full_buffers(double loss, Outcome& outcome) {
  outcome.loss += loss;
  outcome.timeouts += loss * loss;
  outcome.rate = outcome.rate * (1 / (1 + loss * packets_resent_per_gap));
}

std::uint64_t whole_events(double count) {
  return static_cast<std::uint64_t>(count);
}

}  // namespace

std::optional<FlowControlEffect> apply_flow_control(const Fabric& fabric, const Flow& flow,
                                                    const IncastSenders& incasts, Outcome& outcome) {
  if (fabric.scenario().link_layer != LinkLayer::ethernet || flow.loops_back() || outcome.rate.value <= 0) {
    return std::nullopt;
  }
  const Qos& sender = fabric.port(flow.sender.port).qos;
  const Qos& receiver = fabric.port(flow.receiver.port).qos;
  // Switches go by DSCP. An adapter that trusts PCP sees no VLAN tag, and so only priority 0.
  const Priority marked = priority_from(fabric, flow.sender.port);
  const Priority delivered = receiver.switch_remarks ? 0 : marked;
  FlowControlEffect effect{.sent_on = sender.trusts_dscp ? marked : Priority{0},
                           .received_on = receiver.trusts_dscp ? delivered : Priority{0}};
  const bool sender_can_be_paused = sender.pfc && sender.switch_pfc && effect.sent_on == lossless_priority;
  const bool receiver_can_pause = receiver.pfc && receiver.switch_pfc && effect.received_on == lossless_priority;

  const double share = share_of_incast(fabric, flow, incasts);
  if (const double uncontended = 1 - outcome.congested_share; share < uncontended) {
    outcome.rate = outcome.rate * (share / uncontended);
    outcome.congested_share = 1 - share;
  }
  // Packets also queue in the switch where the receiver's port is the slower one.
  const bool steps_down = fabric.port(flow.receiver.port).rate < fabric.port(flow.sender.port).rate;
  if (const double queued = std::max(outcome.congested_share, steps_down ? outcome.held_back_share : 0); queued > 0) {
    const bool ecn = obeys_ecn(fabric, flow.sender.port, flow.receiver.port);
    if (sender_can_be_paused && delivered == lossless_priority) {
      effect.sender_paused = outcome.active * queued * (ecn ? paused_share_with_ecn : 1);
    } else {
      lose_to_full_buffers(ecn ? overflow_loss_with_ecn : overflow_loss_without_ecn, outcome);
    }
    outcome.congested_share = ecn ? outcome.congested_share : 0;  // it stands for CNPs
  }

  const double taken_share = receiver.drained_share * (1 - receiver.storm_share);
  outcome.rate = outcome.rate * taken_share;
  if (receiver_can_pause) {
    effect.receiver_pausing = outcome.active * (1 - receiver.drained_share);
    effect.sender_paused += sender_can_be_paused ? outcome.active * (1 - taken_share) : Seconds{0};
  }
  effect.discarded_share = taken_share < 1 && !receiver_can_pause ? overflow_loss_with_ecn : receiver.discarded_share;
  lose_to_full_buffers(effect.discarded_share, outcome);
  return effect;
}

std::vector<EthernetCount> EthernetCounters::count(const Port& receiver, const FlowControlEffect& effect,
                                                   const Outcome& outcome, FlowRole role) {
  const double packets = outcome.packets();
  const bool sends = role == FlowRole::sender;
  const Priority priority = sends ? effect.sent_on : effect.received_on;
  const Seconds paused = sends ? effect.sender_paused : effect.receiver_pausing;
  std::vector<EthernetCount> added{
      {sends ? EthernetEvent::packets_sent : EthernetEvent::packets_received, priority, whole_events(packets)},
      {sends ? EthernetEvent::pause_us_received : EthernetEvent::pause_us_sent, priority,
       whole_events(Micros(paused).count())},
      {sends ? EthernetEvent::pause_frames_received : EthernetEvent::pause_frames_sent, priority,
       whole_events(paused.count() * pause_frames_per_s)},
      {EthernetEvent::discards, priority, sends ? 0 : whole_events(packets * effect.discarded_share)},
      {EthernetEvent::damaged_frames,
       {},
       sends || !receiver.counts_damage ? 0 : whole_events(packets * receiver.rx.loss)}};
  std::erase_if(added, [](const EthernetCount& each) { return each.count == 0; });
  for (const EthernetCount& each : added) {
    const auto total = std::ranges::find_if(totals_, [&](const EthernetCount& known) {
      return known.event == each.event && known.priority == each.priority;
    });
    if (total == totals_.end()) {
      totals_.push_back(each);
    } else {
      total->count += each.count;
    }
  }
  return added;
}

std::shared_ptr<const FlowControlReading> EthernetCounters::read(const Fabric& fabric, PortId id, Seconds now) const {
  if (fabric.scenario().link_layer != LinkLayer::ethernet) {
    return nullptr;
  }
  InterfaceReading interface{.name = "eth" + std::to_string(fabric.position_of(id))};
  const Qos& qos = fabric.port(id).qos;
  if (!fabric.scenario().virtual_machines) {  // a virtual function is shown nothing of the physical port
    const PrioritySet ecn = qos.ecn ? UINT8_MAX : 0;
    interface.settings = {.pfc = qos.pfc ? priority_bit(lossless_priority) : PrioritySet{0},
                          .trust = qos.trusts_dscp ? Trust::dscp : Trust::pcp,
                          .ecn_notifies = ecn,
                          .ecn_reacts = ecn};
    if (qos.traffic_class != 0) {
      interface.settings.forced_traffic_class = qos.traffic_class;
    }
    for (std::size_t dscp = 0; qos.trusts_dscp && dscp < dscp_values; ++dscp) {
      interface.settings.dscp_priorities += static_cast<char>('0' + dscp / 8);
    }
    interface.counts = totals_;
    // LLDP, since the host started.
    interface.counts.push_back({EthernetEvent::packets_sent, {}, 120});
    if (qos.storm_share > 0 && qos.pfc) {
      const Seconds stalled = now * qos.storm_share;
      std::erase_if(interface.counts,
                    [](const EthernetCount& each) { return each.event == EthernetEvent::pause_us_sent; });
      interface.counts.push_back(
          {EthernetEvent::pause_us_sent, lossless_priority, whole_events(Micros(stalled).count())});
      interface.counts.push_back(
          {EthernetEvent::stall_warnings, {}, 1 + whole_events(stalled / stall_warning_interval)});
    }
  }
  return std::make_shared<const FlowControlReading>(FlowControlReading{now, {std::move(interface)}});
}

}  // namespace fabric_probe::sim
