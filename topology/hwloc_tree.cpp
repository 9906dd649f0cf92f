#include "topology/hwloc_tree.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "topology/discover.hpp"
#include "topology/sysfs.hpp"

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

/// hwloc takes its root folder from the environment, so only one load may be under way.
std::mutex hwloc_load_mutex;

/// With the whole PCI tree, and the processors that this job may not use.
HwlocTree new_hwloc_tree() {
  skip_hwloc_plugins();
  hwloc_topology_t raw = nullptr;
  if (hwloc_topology_init(&raw) != 0) {
    return nullptr;
  }
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_BRIDGE, HWLOC_TYPE_FILTER_KEEP_ALL);
  hwloc_topology_set_type_filter(raw, HWLOC_OBJ_PCI_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL);
  unsigned long flags = HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED;
#if HWLOC_API_VERSION >= 0x00020800
  flags |= HWLOC_TOPOLOGY_FLAG_NO_DISTANCES | HWLOC_TOPOLOGY_FLAG_NO_MEMATTRS | HWLOC_TOPOLOGY_FLAG_NO_CPUKINDS;
#endif
  hwloc_topology_set_flags(raw, flags);
  return {raw, hwloc_topology_destroy};
}

HwlocTree load_from_kernel() {
  HwlocTree tree = new_hwloc_tree();
  if (!tree) {
    return nullptr;
  }
  // Caches and cores take most of the time, and tell us nothing.
  hwloc_topology_set_cache_types_filter(tree.get(), HWLOC_TYPE_FILTER_KEEP_NONE);
  hwloc_topology_set_type_filter(tree.get(), HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_NONE);
  // MPI may have loaded the plugins already. The x86 component would move this thread to every core in turn.
  for (const char* component : {"x86", "pci", "opencl", "gl", "cuda", "nvml", "rsmi", "levelzero"}) {
    hwloc_topology_set_components(tree.get(), HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, component);
  }
  return hwloc_topology_load(tree.get()) == 0 ? tree : nullptr;
}

std::optional<int> only_member(hwloc_const_bitmap_t set) {
  return hwloc_bitmap_weight(set) == 1 ? std::optional(hwloc_bitmap_first(set)) : std::nullopt;
}

std::optional<int> package_holding(hwloc_topology& tree, hwloc_const_cpuset_t cpus) {
  hwloc_obj_t package = nullptr;
  while ((package = hwloc_get_next_obj_by_type(&tree, HWLOC_OBJ_PACKAGE, package)) != nullptr) {
    if (hwloc_bitmap_iszero(cpus) == 0 && hwloc_bitmap_isincluded(cpus, package->cpuset) != 0) {
      return static_cast<int>(package->logical_index);
    }
  }
  return std::nullopt;
}

/// Memory without processors of its own (a GPU's, CXL) joins its neighbour's node set; the first node is the DRAM.
std::optional<int> numa_node_at(hwloc_topology& tree, const hwloc_obj& anchor) {
  if (const auto only = only_member(anchor.nodeset)) {
    return only;
  }
  hwloc_obj_t node = nullptr;
  std::optional<int> first;
  while ((node = hwloc_get_next_obj_by_type(&tree, HWLOC_OBJ_NUMANODE, node)) != nullptr) {
    if (hwloc_bitmap_isequal(node->cpuset, anchor.cpuset) != 0) {
      first = std::min(first.value_or(static_cast<int>(node->os_index)), static_cast<int>(node->os_index));
    }
  }
  return first;
}

}  // namespace

void skip_hwloc_plugins() {
  setenv("HWLOC_PLUGINS_PATH", "", 0);
  // Wrong firmware tables would earn a page of advice from every rank. We take the kernel's word on NUMA anyway.
  setenv("HWLOC_HIDE_ERRORS", "2", 0);
}

HwlocTree hwloc_of_this_machine() {
  const std::scoped_lock lock(hwloc_load_mutex);
  static const HwlocTree tree = load_from_kernel();
  return tree;
}

HwlocTree hwloc_of_sysfs(const fs::path& root) {
  if (sysfs::is_live(root)) {
    return hwloc_of_this_machine();
  }
  if (sysfs::is_capture(root) || !sysfs::present(root / "devices/system/cpu/cpu0/topology")) {
    return nullptr;
  }
  // hwloc wants the folder above one called "sys".
  std::error_code error;
  std::string above = (fs::temp_directory_path(error) / "fabric-probe-XXXXXX").string();
  if (error || mkdtemp(above.data()) == nullptr) {
    return nullptr;
  }
  fs::create_directory_symlink(sysfs::resolved(root), fs::path(above) / "sys", error);
  const std::scoped_lock lock(hwloc_load_mutex);
  setenv("HWLOC_FSROOT", above.c_str(), 1);
  HwlocTree tree = error ? nullptr : load_from_kernel();
  unsetenv("HWLOC_FSROOT");
  fs::remove(fs::path(above) / "sys", error);
  fs::remove(above, error);
  return tree;
}

HwlocTree hwloc_of_xml(const std::string& xml) {
  const std::scoped_lock lock(hwloc_load_mutex);
  HwlocTree tree = new_hwloc_tree();
  const bool loaded =
      tree && hwloc_topology_set_type_filter(tree.get(), HWLOC_OBJ_OS_DEVICE, HWLOC_TYPE_FILTER_KEEP_ALL) == 0 &&
      hwloc_topology_set_xmlbuffer(tree.get(), xml.c_str(), static_cast<int>(xml.size() + 1)) == 0 &&
      hwloc_topology_load(tree.get()) == 0;
  return loaded ? tree : nullptr;
}

PciAddress pci_address_of(const hwloc_obj& object) {
  const auto& pci = object.type == HWLOC_OBJ_BRIDGE ? object.attr->bridge.upstream.pci : object.attr->pcidev;
  return {pci.domain, pci.bus, pci.dev, pci.func};
}

PciPlace place_of(hwloc_topology& tree, hwloc_obj& object) {
  // hwloc's own common-ancestor helper compares depths, which I/O objects do not have, so we keep the whole chain.
  PciPlace place;
  for (const hwloc_obj* above = object.parent; above != nullptr; above = above->parent) {
    if (above->type != HWLOC_OBJ_BRIDGE) {
      continue;
    }
    const auto& bridge = above->attr->bridge;
    if (bridge.upstream_type == HWLOC_OBJ_BRIDGE_HOST) {
      place.host_bridge =
          fmt::format("{:04x}:{:02x}", bridge.downstream.pci.domain, bridge.downstream.pci.secondary_bus);
    } else {
      place.bridges.insert(place.bridges.begin(), pci_address_of(*above));
    }
  }
  if (const hwloc_obj* anchor = hwloc_get_non_io_ancestor_obj(&tree, &object)) {
    place.numa_node = numa_node_at(tree, *anchor);
    place.package = package_holding(tree, anchor->cpuset);
  }
  return place;
}

std::optional<int> package_of_numa_node(hwloc_topology& tree, int numa_node) {
  const hwloc_obj* node = hwloc_get_numanode_obj_by_os_index(&tree, static_cast<unsigned>(numa_node));
  return node == nullptr ? std::nullopt : package_holding(tree, node->cpuset);
}

}  // namespace fabric_probe
