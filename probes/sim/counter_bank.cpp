#include "probes/sim/counter_bank.hpp"

#include <algorithm>

#include "probes/sim/dice.hpp"

namespace fabric_probe::sim {
namespace {

constexpr auto first_hardware_counter = static_cast<std::size_t>(Mlx5::packet_seq_err);
constexpr auto first_roce_counter = static_cast<std::size_t>(Mlx5::np_ecn_marked_roce_packets);

// Stated here, apart from the table that reads them, so that a mistake in either shows.
constexpr std::uint64_t largest_count(Mlx5 counter) {
  switch (counter) {
    case Mlx5::link_downed:
      return 0xff;
    case Mlx5::symbol_error:
    case Mlx5::port_rcv_errors:
      return 0xffff;
    case Mlx5::port_xmit_data:
    case Mlx5::port_rcv_data:
    case Mlx5::port_xmit_packets:
    case Mlx5::port_rcv_packets:
    case Mlx5::np_ecn_marked_roce_packets:
      return ~std::uint64_t{0};
    default:
      return 0xffff'ffff;
  }
}

std::span<const Counter> counters_on(LinkLayer layer) {
  static const auto all = [] {
    std::array<Counter, spellings(Mlx5{}).size()> counters{};
    for (std::size_t index = 0; index < counters.size(); ++index) {
      const auto group = index < first_hardware_counter ? CounterGroup::port : CounterGroup::hardware;
      counters[index] = counter_named(DriverFamily::mlx5, group, name_of(static_cast<Mlx5>(index)));
    }
    return counters;
  }();
  return std::span(all).first(layer == LinkLayer::ethernet ? all.size() : first_roce_counter);
}

}  // namespace

CounterBank::CounterBank(const Fabric& fabric, PortId id)
    : port_(&fabric.port(id)), counters_(counters_on(fabric.scenario().link_layer)) {
  add(Mlx5::link_downed, link_downs_at_earlier_run(fabric, id) + static_cast<std::uint64_t>(port_->earlier_flaps));
  if (!port_->cabled) {
    return;
  }
  Dice dice(fabric.scenario().seed, Draw::history, id);
  const std::uint64_t packets = dice.next() >> 26;
  for (const Mlx5 counter : {Mlx5::port_xmit_packets, Mlx5::port_rcv_packets}) {
    add(counter, packets);
  }
  for (const Mlx5 counter : {Mlx5::port_xmit_data, Mlx5::port_rcv_data}) {
    add(counter, packets * (mtu_bytes / 4));
  }
  if (fabric.scenario().link_layer == LinkLayer::infiniband) {
    add(Mlx5::port_xmit_wait, dice.next() >> 37);
  }
  // Jobs that were killed leave time-outs and failed completions on healthy ports.
  for (const Mlx5 counter : {Mlx5::local_ack_timeout_err, Mlx5::req_cqe_error, Mlx5::packet_seq_err}) {
    add(counter, dice.below(4) == 0 ? dice.below(40) : 0);
  }
  if (port_->counters_stuck) {
    for (const Mlx5 counter : {Mlx5::symbol_error, Mlx5::port_xmit_wait}) {
      add(counter, largest_count(counter));
    }
  }
}

void CounterBank::add(Mlx5 counter, std::uint64_t count) {
  const auto index = static_cast<std::size_t>(counter);
  const std::uint64_t sum = values_[index] + count;
  values_[index] =
      index < first_hardware_counter ? std::min(sum, largest_count(counter)) : sum & largest_count(counter);
}

void CounterBank::advance_to(Seconds time) {
  const auto due = [&](Seconds event) { return advanced_to_ < event && event <= time; };
  if (port_->counters_reset_at && due(*port_->counters_reset_at)) {
    std::fill_n(values_.begin(), first_hardware_counter, 0);  // a performance manager clears only these
  }
  for (const Flap& flap : port_->flaps) {
    add(Mlx5::link_downed, due(flap.at) ? 1 : 0);
  }
  advanced_to_ = std::max(advanced_to_, time);
}

CounterValue CounterBank::reading(std::size_t index, const Values& values) const {
  if (index < first_hardware_counter && !port_->port_counters_readable) {
    return {counters_[index], 0, Absence::unreadable};
  }
  return {counters_[index], values[index]};
}

CounterSet CounterBank::read_all() const {
  CounterSet readings;
  readings.reserve(counters_.size());
  for (std::size_t index = 0; index < counters_.size(); ++index) {
    readings.push_back(reading(index, values_));
  }
  return readings;
}

CounterSet CounterBank::changes_since(const Values& before) const {
  // Most flows move none of them, so only those that can give a change are compared.
  CounterSet opening;
  CounterSet closing;
  for (std::size_t index = 0; index < counters_.size(); ++index) {
    const CounterValue now = reading(index, values_);
    if ((now.absent || now.count != before[index] || now.count == largest_count(static_cast<Mlx5>(index))) &&
        sampled_per_flow(now.counter->kind)) {
      opening.push_back(reading(index, before));
      closing.push_back(now);
    }
  }
  return closing.empty() ? closing : counter_changes(opening, closing);
}

std::uint64_t link_downs_at_earlier_run(const Fabric& fabric, PortId id) {
  const Port& port = fabric.port(id);
  if (port.counters_stuck) {
    return largest_count(Mlx5::link_downed);
  }
  return port.cabled && Dice(fabric.scenario().seed, Draw::history, id, 1).below(20) == 0 ? 1 : 0;  // at bring-up
}

}  // namespace fabric_probe::sim
