#include "topology/nearest.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

namespace fabric_probe {
namespace {

bool same_kind(const Adapter& a, const Adapter& b) {
  return &a == &b || (!a.kind.empty() && a.kind == b.kind);
}

/// Files do not always state it.
bool may_be_active(const Adapter& adapter) {
  return adapter.port.state == PortState::active || adapter.port.state == PortState::unknown;
}

/// A virtual function's path begins at its physical function.
PciAddress card_of(const Adapter& adapter) {
  const PortInventory& port = adapter.port;
  return slot_of(port.pcie_path.empty() ? port.pci.value_or(PciAddress{}) : port.pcie_path.front().lower);
}

/// Keeps the members for which `score` is highest.
template <typename Score>
void keep_highest(AdapterSet& set, Score score) {
  if (!set.empty()) {
    const auto highest = score(*std::ranges::max_element(set, {}, score));
    std::erase_if(set, [&](std::size_t index) { return score(index) < highest; });
  }
}

/// A kind of adapter that is cabled nowhere has no rate to compare. It wins a tie only with a faster PCIe link.
void drop_uncabled_kinds(AdapterSet& tied, std::span<const Adapter> adapters) {
  const auto in_use = [&](std::size_t index) {
    return std::ranges::any_of(adapters, [&](const Adapter& other) {
      return same_kind(adapters[index], other) && other.port.state != PortState::down;
    });
  };
  std::optional<Gbps> best_in_use;
  for (const std::size_t index : tied) {
    if (in_use(index)) {
      best_in_use = std::max(best_in_use.value_or(Gbps{}), adapters[index].pcie_rate.value_or(Gbps{}));
    }
  }
  std::erase_if(tied, [&](std::size_t index) {
    return best_in_use && !in_use(index) && adapters[index].pcie_rate.value_or(Gbps{}) <= *best_in_use;
  });
}

/// A GPU without an adapter on its own switch borrows another GPU's rather than recruit an equally far storage port.
void prefer_established_rails(std::vector<AdapterSet>& choices, std::span<const PciFunction> gpus,
                              std::span<const Adapter> adapters) {
  std::set<std::size_t> beside_a_gpu;
  for (std::size_t gpu = 0; gpu < gpus.size(); ++gpu) {
    for (const std::size_t index : choices[gpu]) {
      if (common_bridges(gpus[gpu].place, adapters[index].place) > 0) {
        beside_a_gpu.insert(index);
      }
    }
  }
  for (AdapterSet& choice : choices) {
    keep_highest(choice, [&](std::size_t index) { return beside_a_gpu.contains(index); });
  }
}

}  // namespace

std::vector<Gbps> rated_speeds(std::span<const Adapter> adapters) {
  std::vector<Gbps> speeds;
  for (const Adapter& adapter : adapters) {
    std::optional<Gbps> wire;
    std::optional<Gbps> pcie;
    for (const Adapter& other : adapters) {
      if (same_kind(adapter, other)) {
        wire = std::max(wire, other.port.rate);
        pcie = std::max(pcie, other.pcie_rate);
      }
    }
    speeds.push_back(wire && pcie ? std::min(*wire, *pcie) : wire.value_or(pcie.value_or(Gbps{})));
  }
  return speeds;
}

std::vector<AdapterSet> best_adapters(std::span<const PciFunction> gpus, std::span<const Adapter> adapters,
                                      const AdapterSet& candidates) {
  const std::vector<Gbps> speeds = rated_speeds(adapters);
  std::vector<AdapterSet> choices;
  for (const PciFunction& gpu : gpus) {
    AdapterSet& tied = choices.emplace_back(candidates);
    keep_highest(tied, [&](std::size_t index) { return closeness(gpu.place, adapters[index].place); });
    drop_uncabled_kinds(tied, adapters);
    // A virtual function may state no speed at all, which does not make it slow.
    const bool comparable = std::ranges::none_of(tied, [&](std::size_t index) { return speeds[index] == Gbps{}; });
    keep_highest(tied, [&](std::size_t index) {
      return std::pair(comparable ? speeds[index] : Gbps{}, adapters[index].port.link_layer != LinkLayer::ethernet);
    });
  }
  prefer_established_rails(choices, gpus, adapters);
  return choices;
}

std::vector<std::optional<std::size_t>> spread_evenly(std::span<const AdapterSet> choices,
                                                      std::span<const Adapter> adapters) {
  // GPUs with the fewest choices go first, so that the others can make up the balance.
  std::map<std::pair<std::size_t, AdapterSet>, std::vector<std::size_t>> gpus_by_choice;
  for (std::size_t gpu = 0; gpu < choices.size(); ++gpu) {
    AdapterSet choice = choices[gpu];
    keep_highest(choice, [&](std::size_t index) { return may_be_active(adapters[index]); });
    if (!choice.empty()) {
      gpus_by_choice[{choice.size(), choice}].push_back(gpu);
    }
  }
  const std::vector<Gbps> speeds = rated_speeds(adapters);
  std::vector<int> port_load(adapters.size());
  std::map<PciAddress, int> card_load;
  const auto burden = [&](std::size_t index) {
    const Gbps speed = std::min(adapters[index].port.rate.value_or(speeds[index]), speeds[index]);
    return std::tuple(port_load[index], -speed.value, card_load[card_of(adapters[index])]);
  };

  std::vector<std::optional<std::size_t>> assigned(choices.size());
  for (const auto& [choice, gpus] : gpus_by_choice) {
    AdapterSet taken;
    while (taken.size() < gpus.size()) {
      taken.push_back(*std::ranges::min_element(choice.second, {}, burden));
      ++port_load[taken.back()];
      ++card_load[card_of(adapters[taken.back()])];
    }
    std::ranges::sort(taken);
    for (std::size_t at = 0; at < gpus.size(); ++at) {
      assigned[gpus[at]] = taken[at];
    }
  }
  return assigned;
}

std::vector<AdapterSet> other_planes(std::span<const AdapterSet> choices, std::span<const Adapter> adapters,
                                     std::span<const std::optional<std::size_t>> assigned) {
  std::vector<AdapterSet> planes(choices.size());
  for (std::size_t index = 0; index < adapters.size(); ++index) {
    if (!adapters[index].port.pci || !may_be_active(adapters[index]) || std::ranges::count(assigned, index) > 0) {
      continue;
    }
    std::optional<std::size_t> least_served;
    for (std::size_t gpu = 0; gpu < choices.size(); ++gpu) {
      if (std::ranges::binary_search(choices[gpu], index) &&
          card_of(adapters[*assigned[gpu]]) == card_of(adapters[index]) &&
          (!least_served || planes[gpu].size() < planes[*least_served].size())) {
        least_served = gpu;
      }
    }
    if (least_served) {
      planes[*least_served].push_back(index);
    }
  }
  return planes;
}

}  // namespace fabric_probe
