#include "probes/sim/traffic.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "probes/sim/dice.hpp"
#include "probes/sim/inventory.hpp"
#include "probes/sim/ladder.hpp"
#include "probes/sim/routes.hpp"
#include "record/ceiling.hpp"

namespace fabric_probe::sim {
namespace {

constexpr Gbps unlimited{std::numeric_limits<double>::infinity()};
constexpr double adapter_efficiency = 0.985;  // acknowledgements and flow control: 391.5 Gb/s on NDR
constexpr double gpu_efficiency = 0.995;
constexpr double messages_per_s = 25e6;
constexpr std::uint32_t largest_message_bytes = mebibyte;
constexpr Micros resend_turnaround{8};           // beyond the round trip, before a sender goes back
constexpr Micros timeout_cost{1000};             // to the flow: its other QPs fill most of the wait
constexpr double packets_per_exposed_ack = 256;  // any other lost acknowledgement is covered by the next
constexpr Seconds usual_duration{0.5};           // of the flow whose noise a scenario gives
constexpr double heavy_tail_chance = 0.03;
constexpr double heavy_tail_depth = 0.15;

double packet_bytes(std::uint32_t message_bytes) {
  return message_bytes / std::ceil(static_cast<double>(message_bytes) / mtu_bytes);
}

double payload_share(const Scenario& scenario, const Flow& flow) {
  const double header_bytes = scenario.link_layer == LinkLayer::ethernet ? 82 : 26;
  const double payload = packet_bytes(flow.message_bytes.value_or(largest_message_bytes));
  return adapter_efficiency * payload / (payload + header_bytes);
}

/// Half the round trip, without noise.
Micros latency_of(const Fabric& fabric, const Flow& flow) {
  const bool roce = fabric.scenario().link_layer == LinkLayer::ethernet;
  Micros latency{roce ? 1.7 : 1.2};
  latency += Micros{(flow.sender.gpu ? 0.5 : 0) + (flow.receiver.gpu ? 0.5 : 0)};
  return latency + (delay_of(fabric, flow, Way::data) + delay_of(fabric, flow, Way::acknowledgements)) / 2;
}

/// As the engine scales it: about a millisecond's worth.
std::uint32_t scaled_message_bytes(const Fabric& fabric, const Flow& flow, Gbps rate) {
  const bool shrunk = buffers_shrunk(fabric, fabric.node_of(flow.sender.port)) ||
                      buffers_shrunk(fabric, fabric.node_of(flow.receiver.port));
  const double largest = shrunk ? largest_message_bytes / 8 : largest_message_bytes;
  return std::bit_floor(
      static_cast<std::uint32_t>(std::clamp<double>(bytes_in(rate, Micros{1000}), mtu_bytes, largest)));
}

Gbps message_limited_rate(const Flow& flow, Micros latency) {
  const double bytes = flow.message_bytes.value_or(largest_message_bytes);
  const double in_flight = flow.queue_depth ? static_cast<double>(*flow.queue_depth) * flow.queue_pairs : 1e6;
  return {bytes * 8 / 1e9 * std::min(messages_per_s, in_flight / Seconds{2 * latency}.count())};
}

/// The share of this one flow's packets that stray bursts take.
double burst_loss(const Scenario& scenario, const Flow& flow, double packets) {
  if (scenario.untidy.bursts_per_s == 0 || flow.loops_back() || packets < 1) {
    return 0;
  }
  Dice dice(scenario.seed, Draw::burst, flow.id, flow.sender.port, flow.receiver.port);
  const auto bursts = static_cast<double>(dice.poisson(scenario.untidy.bursts_per_s * flow.duration.count()));
  constexpr double most_lost = 0.1;
  return std::min(most_lost, bursts * scenario.untidy.burst_packets * dice.exponential() / packets);
}

/// Go-back-N: each gap wastes what was in flight, and a lost resend or acknowledgement waits for a time-out.
void charge_for_loss(const Fabric& fabric, const Flow& flow, Outcome& outcome) {
  const double bytes = packet_bytes(flow.message_bytes.value_or(largest_message_bytes));
  const double lost_back = loss_of(fabric, flow, Way::acknowledgements).mean;
  outcome.loss = loss_of(fabric, flow, Way::data).mean +
                 burst_loss(fabric.scenario(), flow, bytes_in(outcome.rate, flow.duration) / bytes);
  outcome.timeouts = outcome.loss * (outcome.loss + lost_back) + lost_back / packets_per_exposed_ack;
  const Seconds wasted_per_packet =
      outcome.loss * (2 * outcome.latency + resend_turnaround) + outcome.timeouts * timeout_cost;
  outcome.rate = outcome.rate * (1 / (1 + bytes_in(outcome.rate, wasted_per_packet) / bytes));
}

}  // namespace

double Outcome::packets() const {
  return message_bytes == 0 ? 0 : bytes_in(rate, active) / packet_bytes(message_bytes);
}

Traffic::Traffic(const Fabric& fabric) : fabric_(fabric) {}

void Traffic::begin_round(Seconds start) {
  const Scenario& scenario = fabric_.scenario();
  start_ = start;
  incasts.clear();
  on_leaf_.assign(static_cast<std::size_t>(scenario.rails) * scenario.leaves_per_rail, 0);
  uplink_load_.assign(fabric_.wiring().cable_count() * 2, 0);
  pcie_load_.assign(scenario.shared_pcie_uplink ? std::size_t{fabric_.port_count()} * 2 : 0, 0);
}

Gbps Traffic::host_side_rate(const Terminal& end, FlowRole role, Gbps nominal) const {
  const auto trait_of = [&](PortId id) {
    return role == FlowRole::sender ? fabric_.port(id).sending : fabric_.port(id).receiving;
  };
  const auto across = [&](PortId id, Hop hop) { return pcie_payload_rate(fabric_.trained_link(id, hop)); };
  if (!end.gpu) {
    return std::min(
        {nominal * trait_of(end.port).socket_share, across(end.port, Hop::adapter), across(end.port, Hop::uplink)});
  }
  const Gbps adapter = std::min(nominal, across(end.port, Hop::adapter));
  const Channel& channel = role == FlowRole::sender ? fabric_.port(end.port).tx : fabric_.port(end.port).rx;
  const PortId beside_gpu = fabric_.id_of(fabric_.node_of(end.port), *end.gpu);
  const Distance distance = fabric_.distance(*end.gpu, fabric_.position_of(end.port));
  const double through_cpu = distance == Distance::pix ? 1 : distance == Distance::node ? 0.7 : 0.5;
  return std::min(adapter * (gpu_efficiency * through_cpu * channel.gpu_share * trait_of(beside_gpu).gpu_share),
                  across(beside_gpu, Hop::gpu) * fabric_.port(beside_gpu).gpu_slot_share);
}

Traffic::Demand Traffic::demand(const Flow& flow) const {
  const Port& sender = fabric_.port(flow.sender.port);
  const Port& receiver = fabric_.port(flow.receiver.port);
  const double payload = payload_share(fabric_.scenario(), flow);
  const Gbps posted = std::min(host_side_rate(flow.sender, FlowRole::sender, sender.adapter_rate * payload),
                               message_limited_rate(flow, latency_of(fabric_, flow)));
  const Gbps drained = host_side_rate(flow.receiver, FlowRole::receiver, receiver.adapter_rate * payload);
  if (flow.loops_back()) {
    return {std::min(posted, drained)};
  }
  const auto cable = [&](PortId id, const Port& port, const Channel& channel, const Trait& trait) {
    const bool acts_up =
        port.intermittent_chance > 0 &&
        Dice(fabric_.scenario().seed, Draw::intermittent, flow.id, id).uniform() <= port.intermittent_chance;
    return port.rate * (payload * trait.link_share *
                        std::min({channel.share, port.beyond.share, 1 - port.busy_share,
                                  acts_up ? channel.intermittent_share : 1}));
  };
  const Gbps sent = std::min(posted, cable(flow.sender.port, sender, sender.tx, sender.sending));
  const Gbps paired =
      std::min(sender.rate, receiver.rate) * (payload * fabric_.pair_share(flow.sender.port, flow.receiver.port));
  const Gbps rate =
      std::min({sent, drained, paired, cable(flow.receiver.port, receiver, receiver.rx, receiver.receiving)});
  // Only a slower port or PCIe link pushes back; the "slow" kinds leave counters clean.
  const bool bypasses_uplink = flow.receiver.gpu && fabric_.scenario().machine != MachineType::h100;
  const Gbps taken =
      std::min(receiver.rate * payload, bypasses_uplink
                                            ? pcie_payload_rate(fabric_.trained_link(flow.receiver.port, Hop::adapter))
                                            : host_side_rate({flow.receiver.port}, FlowRole::receiver, unlimited));
  return {rate, std::max(0.0, 1 - taken / sent)};
}

void Traffic::add(const Flow& flow) {
  if (const auto breakdown = breakdown_of(fabric_, flow, start_); breakdown && breakdown->active.count() == 0) {
    return;
  }
  if (!pcie_load_.empty()) {
    pcie_load_[std::size_t{fabric_.pcie_switch_of(flow.sender.port)} * 2] += flow.sender.gpu ? 0 : 1;
    pcie_load_[std::size_t{fabric_.pcie_switch_of(flow.receiver.port)} * 2 + 1] +=
        flow.receiver.gpu || incasts.contains(flow.receiver.port) ? 0 : 1;
  }
  if (flow.loops_back()) {
    return;
  }
  ++on_leaf_[fabric_.leaf_of(flow.sender.port)];
  if (crosses_spines(fabric_, flow)) {
    ++on_leaf_[fabric_.leaf_of(flow.receiver.port)];
    const auto each = static_cast<float>(demand(flow).rate.value / flow.queue_pairs);
    for (int queue_pair = 0; queue_pair < flow.queue_pairs; ++queue_pair) {
      const Route route = route_of(fabric_, flow, queue_pair, Way::data).value_or(Route{});
      for (const Leg leg : route.legs()) {
        uplink_load_[fabric_.wiring().index_of(leg)] += each;
      }
    }
  }
}

Gbps Traffic::shared_pcie_rate(const Flow& flow) const {
  const auto share_at = [&](const Terminal& end, int way) {
    const int users = end.gpu ? 0 : pcie_load_[std::size_t{fabric_.pcie_switch_of(end.port)} * 2 + way];
    return users > 1 ? pcie_payload_rate(fabric_.trained_link(end.port, Hop::uplink)) * (1.0 / users) : unlimited;
  };
  return pcie_load_.empty() ? unlimited : std::min(share_at(flow.sender, 0), share_at(flow.receiver, 1));
}

Gbps Traffic::contended_rate(const Flow& flow, Gbps alone) const {
  Gbps rate = alone;
  if (flow.loops_back()) {
    return rate;
  }
  for (const PortId port : {flow.sender.port, flow.receiver.port}) {
    if (on_leaf_[fabric_.leaf_of(port)] > 1) {
      rate = std::min(rate, alone * fabric_.port(port).share_under_load);
    }
  }
  return std::min(rate, uplink_rate(flow, alone, false));
}

Gbps Traffic::uplink_rate(const Flow& flow, Gbps alone, bool as_they_are) const {
  if (!crosses_spines(fabric_, flow)) {
    return alone;
  }
  // An uplink is shared in proportion to demand, and a QP with room to spare makes up for its siblings.
  const Scenario& scenario = fabric_.scenario();
  const double cable = std::max(scenario.link_rate.value * payload_share(scenario, flow), alone.value);
  const double each = alone.value / flow.queue_pairs;
  double carried = 0;
  for (int queue_pair = 0; queue_pair < flow.queue_pairs; ++queue_pair) {
    const auto route = route_of(fabric_, flow, queue_pair, Way::data);
    if (!route) {
      continue;
    }
    double room = unlimited.value;
    for (const Leg leg : route->legs()) {
      room = std::min(room, width_of(fabric_, leg, as_they_are) /
                                std::max<double>(uplink_load_[fabric_.wiring().index_of(leg)], each));
    }
    carried += each * cable * room;
  }
  constexpr double rounding = 1e-4;
  return carried < alone.value * (1 - rounding) ? Gbps{carried} : alone;
}

Outcome Traffic::outcome(const Flow& flow) const {
  Outcome outcome{
      .active = flow.duration, .took = flow.lead_in() + flow.duration, .latency = latency_of(fabric_, flow)};
  if (auto breakdown = breakdown_of(fabric_, flow, start_)) {
    outcome.failure = std::move(breakdown->failure);
    outcome.active = breakdown->active;
    outcome.took = breakdown->took;
    if (outcome.active.count() == 0) {
      return outcome;
    }
  }
  const Demand alone = demand(flow);
  const Gbps contended = contended_rate(flow, alone.rate);
  outcome.congested_share = 1 - contended / alone.rate;
  outcome.held_back_share = alone.held_back_share;
  outcome.rate = std::min(contended, shared_pcie_rate(flow));
  if (meets_faulty_uplinks(fabric_, flow)) {
    outcome.rate = std::min(outcome.rate, uplink_rate(flow, alone.rate, true));
  }
  charge_for_loss(fabric_, flow, outcome);
  outcome.message_bytes = flow.message_bytes ? *flow.message_bytes : scaled_message_bytes(fabric_, flow, outcome.rate);
  return outcome;
}

void Traffic::count(const Flow& flow, const Outcome& outcome) {
  if (fabric_.scenario().link_layer != LinkLayer::infiniband || !crosses_spines(fabric_, flow)) {
    return;
  }
  // A flow that never got going still sent each QP's first packet, and resent it until its retries ran out.
  constexpr double tries = 7;
  constexpr double packets_per_acknowledgement = 16;
  const double packets = std::max(outcome.packets() / flow.queue_pairs, tries);
  const double bytes = bytes_in(outcome.rate, outcome.active) / flow.queue_pairs;
  const int routes = fabric_.scenario().adaptive_routing ? 1 : flow.queue_pairs;  // spread alike, QPs count as one
  carried_.resize(fabric_.wiring().cable_count() * 2);
  for (int queue_pair = 0; queue_pair < routes; ++queue_pair) {
    for (const Way way : {Way::data, Way::acknowledgements}) {
      const double sent = way == Way::data ? packets : std::max(packets / packets_per_acknowledgement, tries);
      for (const auto& [leg, share] : passages_of(fabric_, flow, queue_pair, way)) {
        const double weight = share * flow.queue_pairs / routes;
        Carried& total = carried_[fabric_.wiring().index_of(leg)];
        total.packets += weight * sent;
        total.bytes += way == Way::data ? weight * bytes : 0;
        total.lost_packets += weight * sent * fabric_.channel(leg).loss;
      }
    }
  }
}

Carried Traffic::carried(Leg leg) const {
  return carried_.empty() ? Carried{} : carried_[fabric_.wiring().index_of(leg)];
}

FlowMeasurement measurement_of(const Scenario& scenario, const Flow& flow, const Outcome& outcome,
                               double disturbed_share) {
  FlowMeasurement measured{.packets = static_cast<std::uint64_t>(outcome.packets()), .active = outcome.active};
  if (outcome.failure && outcome.failure->stage < FlowStage::bandwidth) {
    return measured;
  }
  Dice dice(scenario.seed, Draw::noise, flow.id, flow.sender.port, flow.receiver.port);
  const double averaged = std::sqrt(
      usual_duration / (scenario.untidy.noise_shrinks ? flow.duration : std::min(flow.duration, usual_duration)));
  double share = disturbed_share * std::max(0.01, 1 + scenario.noise * averaged * dice.gaussian());
  if (scenario.heavy_tail && dice.uniform() < heavy_tail_chance) {
    share *= 1 - heavy_tail_depth * dice.uniform();
  }
  const Micros median =
      outcome.latency * (1 + std::min(0.5, 5 * scenario.noise) * (dice.uniform() + dice.uniform() - 1));
  const Micros tail = median * (1.15 + (scenario.heavy_tail ? 2 : 0.2) * dice.uniform());
  const Micros p99 = outcome.loss > 0.01 ? timeout_cost : tail;
  measured.latency = Latency{median, p99, p99 * (1.5 + 3 * dice.uniform())};
  if (!outcome.failure) {
    const Gbps rate = outcome.rate * share;
    const double dip = std::min(0.9, scenario.noise * (1 + 4 * dice.uniform()));
    measured.throughput = Throughput{rate, rate * (1 - dip), outcome.message_bytes};
  }
  return measured;
}

}  // namespace fabric_probe::sim
