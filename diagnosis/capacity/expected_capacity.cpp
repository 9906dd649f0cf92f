#include "diagnosis/capacity/expected_capacity.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "support/statistics.hpp"

namespace fabric_probe {
namespace {

/// Of a cable's rate, after packet headers and acknowledgements.
constexpr double uplink_payload_share = 0.95;
constexpr std::size_t fewest_like_leaves = 3;

Gbps host_rate_on(const LeafLoads& loads, const LeafLoad& leaf) {
  Gbps total;
  for (const LinkIndex link : leaf.links) {
    total.value += std::min(loads.best_sent[link], loads.best_received[link]).value;
  }
  return total;
}

/// Where only the total is known, the cables are taken to be as fast as the hosts' own.
ExpectedCapacity capacity_of_total(const LeafLoads& loads, const LeafLoad& leaf, CapacitySource source, Gbps rate) {
  const double per_port = host_rate_on(loads, leaf).value / static_cast<double>(leaf.links.size());
  return {source, rate, per_port > 0 ? static_cast<std::size_t>(std::max(1.0, std::round(rate.value / per_port))) : 1};
}

ExpectedCapacity capacity_by_map(const std::vector<const SwitchLink*>& cables) {
  ExpectedCapacity capacity{.source = CapacitySource::map, .cables = cables.size()};
  for (const SwitchLink* cable : cables) {
    capacity.rate.value += cable->rate.value_or(Gbps{}).value * uplink_payload_share;
  }
  return capacity;
}

Gbps approved_uplink_rate(const Inquiry& inquiry, const LeafLoad& leaf) {
  std::vector<double> rates;
  for (const LinkIndex link : inquiry.baseline != nullptr ? std::span(leaf.links) : std::span<const LinkIndex>()) {
    if (const BaselineLink* own = inquiry.expectations[link].own; own != nullptr && own->leaf_uplinks) {
      rates.push_back(own->leaf_uplinks->value);
    }
  }
  return {rates.empty() ? 0 : median(std::move(rates))};
}

}  // namespace

MappedUplinks::MappedUplinks(const RunRecord& record, const LeafLoads& loads)
    : cables_(loads.leaves.size()), spines_(loads.leaves.size()) {
  std::unordered_map<std::string_view, std::size_t> leaves;
  for (const LeafLoad& leaf : loads.leaves) {
    leaves.emplace(leaf.name, leaves.size());
  }
  for (const SwitchLink& cable : record.switch_links) {
    const auto one = leaves.find(cable.one_end.place.switch_name);
    const auto other = leaves.find(cable.other_end.place.switch_name);
    if ((one == leaves.end()) != (other == leaves.end())) {
      const std::size_t leaf = (one != leaves.end() ? one : other)->second;
      cables_[leaf].push_back(&cable);
      spines_[leaf].insert((one != leaves.end() ? cable.other_end : cable.one_end).place.switch_name);
    }
  }
}

bool MappedUplinks::are_far_apart(std::uint32_t leaf, std::uint32_t other) const {
  return !spines_[leaf].empty() && !spines_[other].empty() &&
         std::ranges::none_of(spines_[leaf], [&](std::string_view spine) { return spines_[other].contains(spine); });
}

std::vector<ExpectedCapacity> capacities_for_hosts(const LeafLoads& loads, double share, CapacitySource source) {
  std::vector<ExpectedCapacity> capacities;
  for (const LeafLoad& leaf : loads.leaves) {
    capacities.push_back(capacity_of_total(loads, leaf, source, host_rate_on(loads, leaf) * share));
  }
  return capacities;
}

std::vector<ExpectedCapacity> expected_capacities(const Inquiry& inquiry, const LeafLoads& loads,
                                                  const MappedUplinks& uplinks) {
  struct LikeLeaves {
    std::vector<double> carried;
    std::vector<double> approved;
  };
  const auto kind_of = [&](std::uint32_t leaf) {
    return std::pair(loads.leaves[leaf].links.size(), uplinks.of(leaf).size());
  };
  std::map<std::pair<std::size_t, std::size_t>, LikeLeaves> kinds;
  for (std::uint32_t leaf = 0; leaf < loads.leaves.size(); ++leaf) {
    kinds[kind_of(leaf)].carried.push_back(loads.leaves[leaf].carried().value);
    kinds[kind_of(leaf)].approved.push_back(approved_uplink_rate(inquiry, loads.leaves[leaf]).value);
  }
  for (auto& [kind, like] : kinds) {
    std::ranges::sort(like.carried);
    std::ranges::sort(like.approved);
  }

  const auto ratio = inquiry.limits.expected_oversubscription;
  std::vector<ExpectedCapacity> capacities = ratio ? capacities_for_hosts(loads, 1 / *ratio, CapacitySource::flag)
                                                   : std::vector<ExpectedCapacity>(loads.leaves.size());
  for (std::uint32_t index = 0; index < loads.leaves.size(); ++index) {
    const LeafLoad& leaf = loads.leaves[index];
    const LikeLeaves& like = kinds.at(kind_of(index));
    // Low quantiles, since the leaves whose partners lay in their own pod may have carried more than the rest can.
    const Gbps approved = std::min(approved_uplink_rate(inquiry, leaf), Gbps{like.approved[like.approved.size() / 4]});
    ExpectedCapacity& capacity = capacities[index];
    for (const ExpectedCapacity& other :
         {capacity_by_map(uplinks.of(index)), capacity_of_total(loads, leaf, CapacitySource::baseline, approved)}) {
      capacity = other.rate > capacity.rate ? other : capacity;
    }
    if (capacity.source == CapacitySource::unknown && like.carried.size() >= fewest_like_leaves) {
      capacity = capacity_of_total(loads, leaf, CapacitySource::like_leaves, {like.carried[like.carried.size() / 3]});
    }
  }
  return capacities;
}

std::size_t fewest_cables_in_use(std::size_t flows, std::size_t cables) {
  constexpr double rare = 1e-3;
  std::vector<double> chance(std::min(flows, cables) + 1);  // by the number of cables in use
  chance[0] = 1;
  const auto share = [&](std::size_t used) { return static_cast<double>(used) / static_cast<double>(cables); };
  for (std::size_t flow = 0; flow < flows; ++flow) {
    for (std::size_t used = chance.size() - 1; used > 0; --used) {
      chance[used] = chance[used] * share(used) + chance[used - 1] * (1 - share(used - 1));
    }
    chance[0] = 0;
  }
  std::size_t used = 0;
  for (double at_most = chance[0]; at_most < rare && used + 1 < chance.size(); at_most += chance[used]) {
    ++used;
  }
  return used;
}

}  // namespace fabric_probe
