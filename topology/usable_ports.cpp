#include "topology/usable_ports.hpp"

#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <map>

#include "record/addressing.hpp"
#include "topology/sysfs.hpp"
#include "topology/sysfs_pci.hpp"

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

void mark_port(PortInventory& port, PortUse use, std::string reason) {
  if (port.use == PortUse::rail) {
    port.use = use;
    port.use_reason = std::move(reason);
  }
}

void mark_management_views(std::vector<Adapter>& adapters) {
  for (Adapter& adapter : adapters) {
    PortInventory& port = adapter.port;
    const auto own = std::ranges::find_if(adapters, [&](const Adapter& other) {
      return port.pci && other.port.pci == port.pci && other.port.device != port.device;
    });
    if (port.device.starts_with("smi") && own != adapters.end()) {
      mark_port(port, PortUse::duplicate, "the management view of " + own->port.device);
    }
  }
}

/// Empty where it can be opened.
std::string why_uverbs_node_is_closed(const fs::path& root, const std::string& node) {
  return sysfs::answer(root, "uverbs/" + node, [&]() -> std::string {
    if (!sysfs::is_live(root) || access(("/dev/infiniband/" + node).c_str(), R_OK | W_OK) == 0) {
      return {};
    }
    return errno == ENOENT ? "its uverbs node is not in /dev/infiniband" : "this user may not open its uverbs node";
  });
}

/// A container sees every device in sysfs, and libibverbs lists only those whose node it was given.
void mark_unopenable_devices(const fs::path& root, std::vector<Adapter>& adapters) {
  const fs::path folder = root / "class/infiniband_verbs";
  std::map<std::string, std::string> why_closed;  // by device
  for (const std::string& node : sysfs::names(folder)) {
    if (node.starts_with("uverbs")) {
      why_closed[sysfs::text(folder / node / "ibdev")] = why_uverbs_node_is_closed(root, node);
    }
  }
  // Where none opens there is no choice to make: a passive check needs none, and a probe says why each one failed.
  if (std::ranges::none_of(why_closed, [](const auto& entry) { return entry.second.empty(); })) {
    return;
  }
  for (Adapter& adapter : adapters) {
    const std::string& why = why_closed.try_emplace(adapter.port.device, "it has no uverbs node").first->second;
    if (!why.empty()) {
      mark_port(adapter.port, PortUse::unusable, "cannot be opened: " + why);
    }
  }
}

/// In switchdev mode an mlx5 device has a port for each representor, which carries only raw packets and so has no GID.
/// A port with no cable keeps its link-local ones.
void mark_representors(std::vector<Adapter>& adapters) {
  for (Adapter& adapter : adapters) {
    PortInventory& port = adapter.port;
    const auto ports =
        std::ranges::count_if(adapters, [&](const Adapter& other) { return other.port.device == port.device; });
    if (port.family == DriverFamily::mlx5 && port.link_layer == LinkLayer::ethernet && port.gids.empty() && ports > 1) {
      mark_port(port, PortUse::unusable, "has no GID: a representor, or a port that the platform disables");
    }
  }
}

bool can_reach_other_hosts(const PortInventory& port) {
  return port.link_layer != LinkLayer::ethernet ||
         std::ranges::any_of(port.gids, [](const GidEntry& entry) { return !is_link_local(entry.gid); });
}

/// The physical function stands for its virtual ones, unless only they can be opened or have an address.
void choose_among_functions(PortInventory* physical, const std::vector<PortInventory*>& virtuals) {
  const auto addressed =
      std::ranges::find_if(virtuals, [](const PortInventory* port) { return can_reach_other_hosts(*port); });
  if (physical != nullptr && (can_reach_other_hosts(*physical) || addressed == virtuals.end())) {
    for (PortInventory* port : virtuals) {
      mark_port(*port, PortUse::duplicate, "a virtual function of " + physical->device);
    }
  } else if (addressed != virtuals.end()) {
    const std::string reason = "has no address, unlike " + (*addressed)->device + " on the same port";
    if (physical != nullptr) {
      mark_port(*physical, PortUse::duplicate, reason);
    }
    for (PortInventory* port : virtuals) {
      if (!can_reach_other_hosts(*port)) {
        mark_port(*port, PortUse::duplicate, reason);
      }
    }
  }
}

void mark_second_functions(const fs::path& root, std::vector<Adapter>& adapters) {
  std::map<std::pair<PciAddress, int>, std::vector<PortInventory*>> virtuals;  // by physical function and port
  for (Adapter& adapter : adapters) {
    PortInventory& port = adapter.port;
    const bool competes = port.use == PortUse::rail && port.pci && !port.software;
    if (const auto parent = competes ? read_physical_function(root, *port.pci) : std::nullopt) {
      virtuals[{*parent, port.number}].push_back(&port);
    }
  }
  for (const auto& entry : virtuals) {
    const auto physical = std::ranges::find_if(adapters, [&](const Adapter& adapter) {
      const PortInventory& port = adapter.port;
      return port.use == PortUse::rail && port.pci == entry.first.first && port.number == entry.first.second;
    });
    choose_among_functions(physical == adapters.end() ? nullptr : &physical->port, entry.second);
  }
}

}  // namespace

void mark_unusable_and_duplicate_ports(const fs::path& root, std::vector<Adapter>& adapters) {
  mark_management_views(adapters);
  mark_unopenable_devices(root, adapters);
  mark_representors(adapters);
  mark_second_functions(root, adapters);
}

}  // namespace fabric_probe
