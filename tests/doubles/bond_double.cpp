#include "tests/doubles/bond_double.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

namespace fabric_probe {
namespace {

std::string member_name(std::size_t port, std::size_t member) {
  return fmt::format("eth{}p{}", port, member);
}

}  // namespace

void write_bonds(const ScratchFolder& sysfs, const DoubleHost& host) {
  for (std::size_t index = 0; index < host.ports.size(); ++index) {
    const DoublePort& port = host.ports[index];
    std::string names;
    for (std::size_t member = 0; member < port.bond_members.size(); ++member) {
      std::string function = std::filesystem::canonical(sysfs.path() / "class/infiniband" / port.device / "device");
      function.back() = static_cast<char>('0' + member);
      const std::string name = member_name(index, member);
      sysfs.write("class/net/" + name + "/bonding_slave/state", "active\n");
      sysfs.write("class/net/" + name + "/bonding_slave/mii_status", "up\n");
      std::filesystem::create_directories(function);
      std::filesystem::create_directory_symlink(function, sysfs.path() / "class/net" / name / "device");
      names.insert(0, name + " ");  // the order in which they joined is not the adapter's
    }
    if (!names.empty()) {
      sysfs.write(fmt::format("class/net/bond{}/bonding/slaves", index), names + "\n");
    }
  }
}

InterfaceQuery bond_interfaces(const VerbsDouble& verbs, std::size_t host_number, const DoubleHost& host) {
  std::map<std::string, std::pair<std::size_t, std::size_t>> places;
  for (std::size_t port = 0; port < host.ports.size(); ++port) {
    for (std::size_t member = 0; member < host.ports[port].bond_members.size(); ++member) {
      places[member_name(port, member)] = {port, member};
    }
  }
  if (places.empty()) {
    return {};
  }
  return [port_now = verbs.port_reader(host_number), places](const std::string& name, const PciAddress& /*owner*/) {
    const auto [index, member] = places.at(name);
    const DoublePort port = port_now(index);
    const DoubleMember& own = port.bond_members[member];
    return port.has_ethernet_statistics ? InterfaceAnswer{{{"tx_prio0_packets", 1 + own.packets_sent},
                                                           {"rx_prio0_packets", 1 + own.packets_received}}}
                                        : InterfaceAnswer{};
  };
}

}  // namespace fabric_probe
