#include "topology/affinity.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "record/hca_filter.hpp"
#include "support/text.hpp"
#include "topology/nearest.hpp"

namespace fabric_probe {
namespace {

void set_port_use(Adapter& adapter, PortUse use, std::string reason) {
  adapter.port.use = use;
  adapter.port.use_reason = std::move(reason);
}

/// HGX boards from Blackwell on manage their NVSwitches through four ConnectX-7 functions on two PCIe lanes.
bool manages_nvswitch(const Adapter& adapter, const Machine& machine) {
  constexpr std::uint16_t connectx7 = 0x1021;
  constexpr std::uint16_t management_board = 0x0087;
  constexpr Gbps two_gen4_lanes{32};
  if (adapter.identity.vendor != pci_vendor::mellanox || adapter.identity.device != connectx7 || !adapter.port.pci ||
      adapter.port.link_layer != LinkLayer::infiniband) {
    return false;
  }
  const bool narrow = adapter.pcie_rate && *adapter.pcie_rate <= two_gen4_lanes;
  // Only the most that a real device can do proves it narrow. A present or virtual rate needs a second sign.
  const bool built_narrow = narrow && !adapter.port.pcie_path.empty() && !machine.node.virtual_machine;
  const bool on_board = adapter.identity.subsystem_device == management_board;
  const bool four_functions =
      std::ranges::count_if(machine.functions, [&](const PciFunction& function) {
        return function.identity.device == connectx7 && slot_of(function.address) == slot_of(*adapter.port.pci);
      }) == 4;
  return built_narrow || (narrow && (on_board || four_functions)) || (on_board && four_functions);
}

void exclude_before_mapping(Machine& machine, const std::string& hca_filter) {
  const HcaFilter filter(hca_filter);
  for (Adapter& adapter : machine.adapters) {
    if (manages_nvswitch(adapter, machine)) {
      set_port_use(adapter, PortUse::nvswitch, "manages the NVSwitches, and has no cable");
    } else if (adapter.port.use == PortUse::unusable) {
      continue;
    } else if (!filter.selects(adapter.port.device, adapter.port.number)) {
      set_port_use(adapter, PortUse::not_selected, "not selected by --hca");
    } else if (hca_filter.starts_with('=')) {
      set_port_use(adapter, PortUse::rail, "");  // asked for by its exact name, duplicate or not
    }
  }
}

std::vector<PciFunction> gpus_with_overrides(Machine& machine, std::span<const GpuOverride> overrides) {
  std::vector<PciFunction> gpus = find_gpus(machine.functions);
  for (const GpuOverride& entry : overrides) {
    const auto function = std::ranges::find(machine.functions, entry.gpu, &PciFunction::address);
    if (function == machine.functions.end()) {
      machine.node.warnings.push_back(
          fmt::format("the config file maps GPU {}, but there is no such PCI device", to_text(entry.gpu)));
    } else if (std::ranges::find(gpus, entry.gpu, &PciFunction::address) == gpus.end()) {
      gpus.push_back(*function);
    }
  }
  std::ranges::sort(gpus, {}, &PciFunction::address);
  return gpus;
}

/// `name` is a PCI address, a device, or "device:port".
AdapterSet adapters_named(const std::string& name, std::span<const Adapter> adapters) {
  const auto address = parse_pci_address(name);
  AdapterSet named;
  for (std::size_t index = 0; index < adapters.size(); ++index) {
    const PortInventory& port = adapters[index].port;
    if (port.use != PortUse::unusable &&
        (port.device == name || fmt::format("{}:{}", port.device, port.number) == name ||
         (address && port.pci == address))) {
      named.push_back(index);
    }
  }
  return named;
}

void apply_overrides(Machine& machine, std::span<const GpuOverride> overrides, std::span<const PciFunction> gpus,
                     std::vector<AdapterSet>& choices) {
  for (const GpuOverride& entry : overrides) {
    const auto gpu = std::ranges::find(gpus, entry.gpu, &PciFunction::address);
    if (gpu == gpus.end()) {
      continue;
    }
    AdapterSet named = adapters_named(entry.hca, machine.adapters);
    if (named.empty()) {
      machine.node.warnings.push_back(fmt::format(
          "the config file maps GPU {} to {}, but there is no such adapter to use", to_text(entry.gpu), entry.hca));
      continue;
    }
    for (const std::size_t index : named) {
      if (machine.adapters[index].port.use != PortUse::not_selected) {
        set_port_use(machine.adapters[index], PortUse::rail, "");
      }
    }
    choices[static_cast<std::size_t>(gpu - gpus.begin())] = std::move(named);
  }
}

bool shares_switch_with_gpu(const Adapter& adapter, std::span<const PciFunction> gpus) {
  return std::ranges::any_of(gpus,
                             [&](const PciFunction& gpu) { return common_bridges(gpu.place, adapter.place) > 0; });
}

/// Alone on a switch just as deep as those where its peers sit beside GPUs: a rail whose GPU has dropped off the bus.
bool lost_its_gpu(const Adapter& adapter, const Adapter& rail, std::span<const PciFunction> gpus) {
  return !adapter.kind.empty() && adapter.kind == rail.kind &&
         adapter.place.bridges.size() == rail.place.bridges.size() && shares_switch_with_gpu(rail, gpus) &&
         !shares_switch_with_gpu(adapter, gpus);
}

void exclude_unchosen(std::vector<Adapter>& adapters, std::span<const PciFunction> gpus,
                      std::span<const AdapterSet> choices) {
  std::set<std::size_t> chosen;
  for (const AdapterSet& choice : choices) {
    chosen.insert(choice.begin(), choice.end());
  }
  const std::vector<Gbps> speeds = rated_speeds(adapters);
  Gbps fastest_chosen;
  bool built_for_gpus = false;
  for (const std::size_t index : chosen) {
    fastest_chosen = std::max(fastest_chosen, speeds[index]);
    built_for_gpus = built_for_gpus || shares_switch_with_gpu(adapters[index], gpus);
  }
  for (std::size_t index = 0; index < adapters.size(); ++index) {
    Adapter& adapter = adapters[index];
    // Where a slow port merely happens to be nearest, the fast one is still the fabric that the user means.
    const bool outruns_rails = !built_for_gpus && adapter.port.state == PortState::active &&
                               speeds[index] > fastest_chosen && fastest_chosen > Gbps{};
    if (adapter.port.use != PortUse::rail || chosen.contains(index) || outruns_rails ||
        std::ranges::any_of(chosen, [&](std::size_t rail) { return lost_its_gpu(adapter, adapters[rail], gpus); })) {
      continue;
    }
    set_port_use(adapter, PortUse::storage_or_management,
                 speeds[index] < fastest_chosen && speeds[index] > Gbps{} ? "slower than the ports that serve the GPUs"
                                                                          : "every GPU has a nearer or better port");
  }
}

bool in_bus_order(const Adapter& a, const Adapter& b) {
  if (a.port.pci != b.port.pci) {
    return a.port.pci < b.port.pci;
  }
  if (a.port.software && b.port.software && a.port.netdev != b.port.netdev) {
    return natural_less(a.port.netdev, b.port.netdev);
  }
  return a.port.device == b.port.device ? a.port.number < b.port.number : natural_less(a.port.device, b.port.device);
}

}  // namespace

NodeMap map_machine(Machine machine, const DiscoverySettings& settings) {
  std::vector<Adapter>& adapters = machine.adapters;
  std::ranges::stable_sort(adapters, in_bus_order);
  exclude_before_mapping(machine, settings.hca_filter);
  AdapterSet candidates;
  for (std::size_t index = 0; index < adapters.size(); ++index) {
    if (adapters[index].port.use == PortUse::rail) {
      candidates.push_back(index);
    }
    if (machine.node.virtual_machine && adapters[index].port.rate) {
      adapters[index].pcie_rate.reset();
    }
  }

  const std::vector<PciFunction> gpus = gpus_with_overrides(machine, settings.gpu_overrides);
  std::vector<AdapterSet> choices = best_adapters(gpus, adapters, candidates);
  apply_overrides(machine, settings.gpu_overrides, gpus, choices);
  if (!gpus.empty() && settings.hca_filter.empty()) {
    exclude_unchosen(adapters, gpus, choices);
  }
  const auto assigned = spread_evenly(choices, adapters);
  const std::vector<AdapterSet> planes = other_planes(choices, adapters, assigned);

  NodeMap map{.node = std::move(machine.node), .layout_file = std::move(machine.layout_file)};
  for (std::size_t index = 0; index < gpus.size(); ++index) {
    const PciFunction& function = gpus[index];
    GpuInventory gpu{.pci = function.address,
                     .vendor = gpu_vendor_of(function.identity),
                     .model = function.name.empty() ? to_text(function.identity) : function.name,
                     .numa_node = function.place.numa_node,
                     .on_c2c = is_on_c2c(function.identity)};
    if (const auto port = assigned[index]) {
      gpu.port = static_cast<PortIndex>(*port);
      gpu.distance = distance_between(function.place, adapters[*port].place);
    }
    for (const std::size_t port : planes[index]) {
      gpu.other_ports.push_back(static_cast<PortIndex>(port));
    }
    map.node.gpus.push_back(std::move(gpu));
    map.gpu_places.push_back(function.place);
  }
  for (Adapter& adapter : adapters) {
    if (!adapter.port.numa_node) {
      adapter.port.numa_node = adapter.place.numa_node;
    }
    map.node.ports.push_back(std::move(adapter.port));
    map.port_places.push_back(std::move(adapter.place));
  }
  return map;
}

}  // namespace fabric_probe
