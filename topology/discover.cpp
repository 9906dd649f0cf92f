#include "topology/discover.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <climits>

#include "support/input.hpp"
#include "support/text.hpp"
#include "topology/acs.hpp"
#include "topology/affinity.hpp"
#include "topology/data_direct.hpp"
#include "topology/host_facts.hpp"
#include "topology/hwloc_tree.hpp"
#include "topology/shared_limits.hpp"
#include "topology/sysfs.hpp"
#include "topology/sysfs_adapters.hpp"
#include "topology/sysfs_pci.hpp"
#include "topology/topology_file.hpp"

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

std::optional<int> index_in(std::string_view text) {
  const auto number = parse_unsigned(text);
  return number && *number <= INT_MAX ? std::optional(static_cast<int>(*number)) : std::nullopt;
}

std::string index_text(std::optional<int> index) {
  return index ? std::to_string(*index) : "-";
}

std::optional<int> package_of(const fs::path& root, const HwlocTree& tree, int numa_node) {
  return index_in(sysfs::answer(root, fmt::format("hwloc/package-of-node{}", numa_node),
                                [&] { return tree ? index_text(package_of_numa_node(*tree, numa_node)) : ""; }));
}

/// By way of one line of text, which a capture can keep: package, NUMA node, host bridge, and the bridges below it.
std::optional<PciPlace> place_by_hwloc(const fs::path& root, const HwlocTree& tree, const PciAddress& address) {
  const std::string line = sysfs::answer(root, "hwloc/" + to_text(address), [&]() -> std::string {
    hwloc_obj_t object =
        tree ? hwloc_get_pcidev_by_busid(tree.get(), address.domain, address.bus, address.device, address.function)
             : nullptr;
    if (object == nullptr) {
      return {};
    }
    const PciPlace place = place_of(*tree, *object);
    std::string text =
        fmt::format("{},{},{}", index_text(place.package), index_text(place.numa_node), place.host_bridge);
    for (const PciAddress& bridge : place.bridges) {
      text += ',' + to_text(bridge);
    }
    return text;
  });
  const std::vector<std::string_view> fields = split(line, ',');
  constexpr std::size_t first_bridge = 3;
  if (fields.size() < first_bridge) {
    return std::nullopt;
  }
  PciPlace place{index_in(fields[0]), index_in(fields[1]), std::string(fields[2])};
  for (const std::string_view bridge : std::span(fields).subspan(first_bridge)) {
    place.bridges.push_back(parse_pci_address(bridge).value_or(PciAddress{}));
  }
  return place;
}

/// hwloc's view, completed from the device's sysfs path: hwloc drops PCI domains above 0xffff, and cannot nest the
/// bridges of a copy that lacks their configuration space.
PciPlace locate(const fs::path& root, const HwlocTree& tree, const PciAddress& address) {
  const PciPlace by_path = read_pci_place(root, address);
  PciPlace place = place_by_hwloc(root, tree, address).value_or(by_path);
  if (place.bridges.size() < by_path.bridges.size()) {
    place.bridges = by_path.bridges;
    place.host_bridge = by_path.host_bridge;
  }
  if (by_path.numa_node) {
    place.numa_node = by_path.numa_node;
    place.package = package_of(root, tree, *place.numa_node);
  }
  return place;
}

/// GPUs, adapters and whatever the config calls a GPU. A large node has hundreds of other functions.
std::vector<PciFunction> read_relevant_functions(const fs::path& root, const HwlocTree& tree,
                                                 std::span<const GpuOverride> overrides) {
  std::vector<PciFunction> functions;
  for (const PciAddress& address : list_pci_functions(root)) {
    PciFunction function{.address = address, .identity = read_pci_identity(root, address)};
    if (function.identity.vendor == pci_vendor::mellanox || !find_gpus({function}).empty() ||
        std::ranges::find(overrides, address, &GpuOverride::gpu) != overrides.end()) {
      function.place = locate(root, tree, address);
      functions.push_back(std::move(function));
    }
  }
  return functions;
}

constexpr const char* captured_nccl_topology = "nccl-topology.xml";

std::string nccl_topology_path(const fs::path& root, const NodeInventory& node) {
  if (const fs::path captured = root / sysfs::answers_folder / captured_nccl_topology; sysfs::present(captured)) {
    return captured.string();
  }
  if (const auto named = node.nccl_settings.find("NCCL_TOPO_FILE"); named != node.nccl_settings.end()) {
    return named->second;
  }
  const char* usual = "/var/run/nvidia-topologyd/virtualTopology.xml";
  return sysfs::is_live(root) && sysfs::present(usual) ? usual : "";
}

/// A virtual machine's PCI tree is flat; the cloud describes the real one in a file for NCCL.
void adopt_described_places(const fs::path& root, Machine& machine, const Machine& described, const HwlocTree& tree) {
  const auto place_in_file = [&](const std::optional<PciAddress>& address) -> std::optional<PciPlace> {
    const auto found = std::ranges::find(described.functions, address, &PciFunction::address);
    if (found == described.functions.end()) {
      return std::nullopt;
    }
    PciPlace place = found->place;
    place.package = place.numa_node ? package_of(root, tree, *place.numa_node) : std::nullopt;
    return place;
  };
  const auto is_described = [&](const std::optional<PciAddress>& address) {
    return place_in_file(address).has_value();
  };
  const bool names_an_adapter =
      std::ranges::any_of(machine.adapters, [&](const Adapter& adapter) { return is_described(adapter.port.pci); });
  const std::vector<PciFunction> gpus = find_gpus(machine.functions);
  if (!names_an_adapter || !std::ranges::all_of(gpus, is_described, &PciFunction::address)) {
    if (!gpus.empty() && !machine.adapters.empty()) {
      machine.node.warnings.push_back(fmt::format(
          "{} does not list this node's GPUs and adapters; using the kernel's PCI tree", described.layout_file));
    }
    return;
  }
  for (PciFunction& function : machine.functions) {
    function.place = place_in_file(function.address).value_or(function.place);
  }
  for (Adapter& adapter : machine.adapters) {
    adapter.place = place_in_file(adapter.port.data_direct_pci ? adapter.port.data_direct_pci : adapter.port.pci)
                        .value_or(adapter.place);
  }
  machine.layout_file = described.layout_file;
}

Machine read_this_machine(const DiscoverySettings& settings, const Environment& environment) {
  const fs::path root = settings.sysfs_root;
  const HwlocTree tree = hwloc_of_sysfs(root);
  Machine machine{.node = read_host_facts(root, environment),
                  .functions = read_relevant_functions(root, tree, settings.gpu_overrides)};
  if (!tree && sysfs::is_live(root)) {
    machine.node.warnings.emplace_back("hwloc could not load this node's topology; threads and buffers stay unbound");
  }
  machine.adapters = read_adapters(root, machine.node.nccl_settings);
  for (Adapter& adapter : machine.adapters) {
    if (adapter.port.pci) {
      adapter.place = locate(root, tree, *adapter.port.pci);
      adapter.port.numa_node = adapter.place.numa_node;
    }
  }
  apply_data_direct(machine, [&] { return read_data_direct(root); });
  for (Adapter& adapter : machine.adapters) {
    if (adapter.port.data_direct_pci) {
      adapter.port.data_direct_path = read_pcie_path(root, *adapter.port.data_direct_pci);
    }
  }
  if (const std::string file = nccl_topology_path(root, machine.node); !file.empty()) {
    try {
      const std::string text = read_text(file, topology_file_limit_bytes);
      const Machine described = parse_topology(file, text);
      sysfs::keep_answer(captured_nccl_topology, text);
      adopt_described_places(root, machine, described, tree);
    } catch (const InputError& error) {
      machine.node.warnings.push_back(fmt::format("NCCL's topology file is ignored: {}", error.what()));
    }
  }
  return machine;
}

}  // namespace

NodeMap map_this_node(const DiscoverySettings& settings, const Environment& environment) {
  const fs::path root = settings.sysfs_root;
  Machine machine = read_this_machine(settings, environment);
  PhysicalPorts physical_ports;
  for (const Adapter& adapter : machine.adapters) {
    physical_ports[{adapter.port.device, adapter.port.number}] = adapter.physical_port;
  }

  NodeMap map = map_machine(std::move(machine), settings);
  NodeInventory& node = map.node;
  std::vector<PciAddress> dma_devices;
  for (GpuInventory& gpu : node.gpus) {
    gpu.pcie_path = read_pcie_path(root, gpu.pci);
    if (gpu.port) {
      read_acs_between(root, node.ports[*gpu.port], gpu);
    }
    dma_devices.push_back(gpu.pci);
  }
  for (const PortInventory& port : node.ports) {
    if (port.pci && port.use == PortUse::rail) {
      dma_devices.push_back(*port.pci);
    }
  }
  node.iommu = read_iommu_mode(root, dma_devices);
  node.shared_limits = find_shared_limits(node, physical_ports);
  return map;
}

NodeInventory discover_node(const DiscoverySettings& settings, const Environment& environment) {
  return map_this_node(settings, environment).node;
}

}  // namespace fabric_probe
