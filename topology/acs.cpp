#include "topology/acs.hpp"

#include <linux/pci_regs.h>

#include <span>
#include <vector>

#include "topology/sysfs_pci.hpp"

namespace fabric_probe {
namespace {

/// The bits of a bridge's ACS control word that must be on, and off.
struct AcsDemand {
  PciAddress bridge;
  unsigned on = 0;
  unsigned off = 0;
};

/// No bridge below the one where the traffic should turn may send it up to the root complex.
std::vector<AcsDemand> usual_acs_demands(const PciPlace& gpu, const PciPlace& adapter, std::size_t shared) {
  std::vector<AcsDemand> demands;
  for (const PciPlace* end : {&gpu, &adapter}) {
    for (const PciAddress& bridge : std::span(end->bridges).subspan(shared)) {
      demands.push_back({bridge, 0, PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_EC});
    }
  }
  return demands;
}

/// As rdma-core's rdma_topo sets them: the adapter's requests and the GPU's completions go straight across their
/// switch, and all else goes up to the IOMMU. The root port's bits put both in one IOMMU group.
std::vector<AcsDemand> data_direct_acs_demands(const PciPlace& gpu, const PciPlace& function, std::size_t shared) {
  if (shared == gpu.bridges.size() || shared == function.bridges.size()) {
    return {};
  }
  return {{function.bridges[shared], PCI_ACS_SV | PCI_ACS_CR | PCI_ACS_UF, PCI_ACS_RR},
          {gpu.bridges[shared], PCI_ACS_SV | PCI_ACS_RR | PCI_ACS_UF, PCI_ACS_CR},
          {gpu.bridges.front(), PCI_ACS_RR | PCI_ACS_CR | PCI_ACS_UF, PCI_ACS_SV}};
}

}  // namespace

void read_acs_between(const std::filesystem::path& root, const PortInventory& port, GpuInventory& gpu) {
  if (!port.pci) {
    return;
  }
  const PciPlace own = read_pci_place(root, gpu.pci);
  const PciPlace adapter = read_pci_place(root, port.data_direct_pci.value_or(*port.pci));
  const std::size_t shared = common_bridges(own, adapter);
  if (shared == 0) {
    // The traffic crosses the root complex anyway, unless a hypervisor is hiding the switch.
    gpu.acs = own.bridges.empty() || gpu.distance < Distance::phb ? AcsState::unreadable : AcsState::direct;
    return;
  }
  bool all_read = true;
  for (const AcsDemand& demand :
       (port.data_direct_pci ? data_direct_acs_demands : usual_acs_demands)(own, adapter, shared)) {
    const auto control = read_acs_control(root, demand.bridge);
    all_read = all_read && control;
    if (control && (*control & (demand.on | demand.off)) != demand.on) {
      gpu.redirecting_bridges.push_back(demand.bridge);
    }
  }
  if (!gpu.redirecting_bridges.empty()) {
    gpu.acs = port.data_direct_pci ? AcsState::wrong_for_data_direct : AcsState::redirect;
  } else if (all_read) {
    gpu.acs = AcsState::direct;
  }
}

}  // namespace fabric_probe
