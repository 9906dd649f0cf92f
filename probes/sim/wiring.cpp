#include "probes/sim/wiring.hpp"

#include <fmt/format.h>

#include <cstdint>

namespace fabric_probe::sim {
namespace {

constexpr std::uint32_t first_cable_address = 0x6440'0000;     // 100.64.0.0
constexpr std::uint32_t first_gateway_address = 0xac10'0001;   // 172.16.0.1
constexpr std::uint32_t first_loopback_address = 0xc612'0001;  // 198.18.0.1
constexpr std::uint64_t first_switch_guid = 0xfc6a'1c03'0000'0000;

std::string dotted_address(std::size_t address) {
  return fmt::format("{}.{}.{}.{}", address >> 24 & 0xff, address >> 16 & 0xff, address >> 8 & 0xff, address & 0xff);
}

}  // namespace

Wiring::Wiring(const Scenario& scenario)
    : leaves_per_rail_(scenario.leaves_per_rail),
      leaves_per_pod_(scenario.leaves_per_pod.value_or(scenario.leaves_per_rail)),
      uplinks_per_leaf_(scenario.uplinks_per_leaf),
      uplinks_per_spine_(scenario.uplinks_per_spine),
      cables_per_spine_(scenario.cables_per_spine),
      first_uplink_port_(first_host_port + scenario.nodes_per_leaf),
      isolated_rails_(scenario.isolated_rails),
      routed_(scenario.link_layer == LinkLayer::ethernet),
      numbered_(routed_ && !scenario.routers.unnumbered),
      named_ports_(scenario.routers.name_ports),
      rate_(scenario.link_rate),
      rails_(scenario.rails),
      pods_(scenario.pods()),
      planes_(scenario.spines_per_pod()),
      leaves_(rails_ * leaves_per_rail_),
      spines_((isolated_rails_ ? rails_ : 1) * pods_ * planes_) {}

int Wiring::switch_count() const {
  return leaves_ + spines_ + (pods_ > 1 ? spines_ / pods_ * uplinks_per_spine_ : 0);
}

SwitchId Wiring::spine_at(int rail, int pod, int plane) const {
  return leaves_ + ((isolated_rails_ ? rail : 0) * planes_ + plane) * pods_ + pod;
}

SwitchId Wiring::upper_of(CableId cable) const {
  return is_leaf(cable.lower) ? spine_above(cable.lower, cable.number / cables_per_spine_)
                              : leaves_ + spines_ + (cable.lower - leaves_) / pods_ * uplinks_per_spine_ + cable.number;
}

std::size_t Wiring::cable_count() const {
  return index_of(CableId{lower_switch_count(), 0});
}

std::size_t Wiring::index_of(CableId cable) const {
  const auto lower = static_cast<std::size_t>(cable.lower);
  return is_leaf(cable.lower) ? lower * uplinks_per_leaf_ + cable.number
                              : static_cast<std::size_t>(leaves_) * uplinks_per_leaf_ +
                                    (lower - leaves_) * uplinks_per_spine_ + cable.number;
}

std::string Wiring::name_of(SwitchId id) const {
  if (is_leaf(id)) {
    return leaf_name(id / leaves_per_rail_, id % leaves_per_rail_);
  }
  const auto plane_name = [&](int plane) {
    return isolated_rails_ ? fmt::format("{}-{}", plane / planes_, plane % planes_) : std::to_string(plane);
  };
  if (const int spine = id - leaves_; spine < spines_) {
    return (pods_ > 1 ? fmt::format("pod{}-spine", spine % pods_) : "spine") + plane_name(spine / pods_);
  }
  const int core = id - leaves_ - spines_;
  return fmt::format("core{}-{}", plane_name(core / uplinks_per_spine_), core % uplinks_per_spine_);
}

int Wiring::port_number_at_end(Leg leg) const {
  const auto [lower, number] = leg.cable;
  if (!is_leaf(lower)) {
    const int ports_to_leaves = (isolated_rails_ ? 1 : rails_) * leaves_per_pod_ * cables_per_spine_;
    return 1 + (leg.upward ? (lower - leaves_) % pods_ : ports_to_leaves + number);
  }
  const int place_in_pod =
      (isolated_rails_ ? 0 : lower / leaves_per_rail_) * leaves_per_pod_ + lower % leaves_per_rail_ % leaves_per_pod_;
  return leg.upward ? 1 + place_in_pod * cables_per_spine_ + number % cables_per_spine_ : first_uplink_port_ + number;
}

std::string Wiring::address_at_end(Leg leg) const {
  return dotted_address(first_cable_address + index_of(leg.cable) * 2 + (leg.upward ? 1 : 0));
}

std::string Wiring::loopback_address(SwitchId id) const {
  return dotted_address(first_loopback_address + id);
}

std::string Wiring::gateway_address(SwitchId leaf) const {
  return dotted_address(first_gateway_address + leaf);
}

SwitchLinkEnd Wiring::end_of(Leg leg) const {
  const SwitchId at = leg.upward ? upper_of(leg.cable) : leg.cable.lower;
  const int port = port_number_at_end(leg);
  return {.place = {name_of(at), port, named_ports_ ? router_port_name(port) : ""},
          .address = numbered_ ? address_at_end(leg) : "",
          .node_guid = routed_ ? 0 : first_switch_guid + at};
}

SwitchLink Wiring::link_of(CableId cable) const {
  return {.id = fmt::format("{}/{}", name_of(cable.lower), cable.number),
          .one_end = end_of({cable, false}),
          .other_end = end_of({cable, true}),
          .rate = rate_};
}

std::vector<SwitchLink> Wiring::links() const {
  std::vector<SwitchLink> all;
  all.reserve(cable_count());
  for (SwitchId lower = 0; lower < lower_switch_count(); ++lower) {
    for (int number = 0; number < uplink_count(lower); ++number) {
      all.push_back(link_of({lower, number}));
    }
  }
  return all;
}

std::string router_port_name(int number) {
  return fmt::format("swp{}", number);
}

}  // namespace fabric_probe::sim
