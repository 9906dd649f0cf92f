#include "topology/numa.hpp"

#include "topology/hwloc_tree.hpp"

namespace fabric_probe {

struct NumaBinder::State {
  HwlocTree tree = hwloc_of_this_machine();

  /// Null too where hwloc was pointed at a file: it would then report success and bind nothing.
  const hwloc_obj* node(int number) const {
    if (!tree || number < 0 || hwloc_topology_is_thissystem(tree.get()) == 0) {
      return nullptr;
    }
    return hwloc_get_numanode_obj_by_os_index(tree.get(), static_cast<unsigned>(number));
  }
};

NumaBinder::NumaBinder() : state_(std::make_unique<State>()) {}

NumaBinder::~NumaBinder() = default;

bool NumaBinder::bind_this_thread(int numa_node) const {
  if (!state_->tree) {
    return false;
  }
  hwloc_topology_t tree = state_->tree.get();
  const hwloc_obj* node = state_->node(numa_node);
  if (node != nullptr && hwloc_set_cpubind(tree, node->cpuset, HWLOC_CPUBIND_THREAD) == 0) {
    return true;
  }
  // Otherwise every port's thread would stay on the single core that the launcher gave the rank.
  hwloc_set_cpubind(tree, hwloc_topology_get_topology_cpuset(tree), HWLOC_CPUBIND_THREAD);
  return false;
}

bool NumaBinder::bind_memory(void* start, std::size_t bytes, int numa_node) const {
  const hwloc_obj* node = state_->node(numa_node);
  return node != nullptr && hwloc_set_area_membind(state_->tree.get(), start, bytes, node->nodeset, HWLOC_MEMBIND_BIND,
                                                   HWLOC_MEMBIND_BYNODESET) == 0;
}

}  // namespace fabric_probe
