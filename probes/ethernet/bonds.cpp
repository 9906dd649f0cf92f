#include "probes/ethernet/bonds.hpp"

#include <algorithm>

#include "support/text.hpp"
#include "topology/sysfs.hpp"

namespace fabric_probe {
namespace {

/// In the order of their PCI functions, by which the adapter numbers them. Empty unless all are PCI functions.
std::vector<BondMember> members_of_bond(const std::filesystem::path& interfaces, const std::string& bond) {
  const std::string names = sysfs::text(interfaces / bond / "bonding/slaves");
  std::vector<BondMember> members;
  for (const std::string_view name : split(names, ' ')) {
    const std::filesystem::path folder = interfaces / name;
    const auto pci = parse_pci_address(sysfs::resolved(folder / "device").filename().string());
    if (name.empty() || !pci) {
      return {};
    }
    BondMember& member = members.emplace_back(BondMember{.netdev = std::string(name), .pci = *pci});
    if (sysfs::text(folder / "bonding_slave/mii_status") == "down") {
      member.state = MemberState::down;
      continue;
    }
    member.state = sysfs::text(folder / "bonding_slave/state") == "backup" ? MemberState::backup : MemberState::active;
    if (const auto megabits = sysfs::number(folder / "speed"); megabits && *megabits > 0 && *megabits < UINT32_MAX) {
      member.rate = Gbps{static_cast<double>(*megabits) / 1000};
    }
  }
  std::ranges::sort(members, {}, &BondMember::pci);
  return members;
}

}  // namespace

void find_bond_members(const std::filesystem::path& sysfs_root, std::span<PortInventory> ports) {
  const auto may_be_a_bond = [](const PortInventory& port) {
    return port.family == DriverFamily::mlx5 && port.link_layer == LinkLayer::ethernet && port.pci;
  };
  if (std::ranges::none_of(ports, may_be_a_bond)) {
    return;
  }
  const std::filesystem::path interfaces = sysfs_root / "class/net";
  for (const std::string& bond : sysfs::names(interfaces)) {
    const std::vector<BondMember> members = members_of_bond(interfaces, bond);
    const auto is_in_it = [&](const PortInventory& port) {
      return port.pci && std::ranges::count(members, *port.pci, &BondMember::pci) > 0;
    };
    // The driver replaces the members' RDMA devices by one. Where each keeps its own, RDMA bypasses the bond.
    const auto port = std::ranges::find_if(ports, is_in_it);
    const auto is_on_its_card = [&](const BondMember& member) {
      return member.pci.domain == port->pci->domain && member.pci.bus == port->pci->bus;
    };
    const auto is_another_device = [&](const PortInventory& other) {
      return is_in_it(other) && other.device != port->device;
    };
    if (members.size() > 1 && port != ports.end() && may_be_a_bond(*port) &&
        std::ranges::all_of(members, is_on_its_card) && std::ranges::none_of(ports, is_another_device)) {
      port->bond_members = members;
    }
  }
}

}  // namespace fabric_probe
