#include "topology/port_state.hpp"

#include <fmt/format.h>
#include <ifaddrs.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "record/addressing.hpp"
#include "support/text.hpp"
#include "topology/sysfs.hpp"

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

/// "5: LinkUp" gives "LinkUp".
std::string without_code(std::string_view text) {
  return std::string(trim(text.substr(text.find(':') + 1)));
}

PortState read_port_state(const fs::path& folder) {
  const std::string name = to_lower(without_code(sysfs::text(folder / "state")));
  return name == "active_defer" ? PortState::active : enum_named<PortState>(name).value_or(PortState::unknown);
}

std::vector<GidEntry> read_gid_table(const fs::path& folder, const PortInventory& port) {
  // A software port has 1,024 entries, filled from the front, and is mostly found in slow emulated machines.
  constexpr int software_gap = 32;
  std::vector<GidEntry> gids;
  bool has_ipv4 = false;
  for (const int index : sysfs::numbered(folder / "gids")) {
    if (port.software && has_ipv4 && index > gids.back().index + software_gap) {
      break;
    }
    const std::string name = std::to_string(index);
    const auto gid = parse_gid(sysfs::text(folder / "gids" / name));
    if (!gid || *gid == Gid{} || (interface_id_of(*gid) == 0 && port.link_layer == LinkLayer::infiniband) ||
        *gid == Gid{0xFE, 0x80}) {
      continue;
    }
    GidType type = GidType::infiniband;
    if (port.link_layer == LinkLayer::ethernet) {
      const std::string type_name = sysfs::text(folder / "gid_attrs/types" / name);
      if (type_name.empty() && sysfs::present(folder / "gid_attrs/types")) {
        continue;  // another container's entry
      }
      type = type_name == "RoCE v2" ? GidType::roce_v2 : GidType::roce_v1;
    }
    gids.push_back({index, *gid, type});
    has_ipv4 = has_ipv4 || is_ipv4_mapped(*gid);
  }
  return gids;
}

std::vector<PkeyEntry> read_pkey_table(const fs::path& folder) {
  std::vector<PkeyEntry> pkeys;
  for (const int index : sysfs::numbered(folder / "pkeys")) {
    const auto pkey = sysfs::number(folder / "pkeys" / std::to_string(index), 16);
    if (pkey && (*pkey & 0x7FFF) != 0) {
      pkeys.push_back({index, static_cast<std::uint16_t>(*pkey)});
    }
  }
  return pkeys;
}

std::optional<Gbps> read_port_rate(const fs::path& root, const fs::path& folder, const PortInventory& port) {
  if (port.state == PortState::down) {
    return std::nullopt;  // the file then holds a placeholder
  }
  const std::string text = sysfs::text(folder / "rate");
  // An Ethernet mode that the kernel does not know reads as 4X QDR. A bond's speed is the sum, which no QP gets.
  const fs::path netdev = root / "class/net" / port.netdev;
  if (port.link_layer == LinkLayer::ethernet && text.ends_with("(4X QDR)") && !sysfs::present(netdev / "bonding")) {
    if (const auto megabits = sysfs::number(netdev / "speed"); megabits && *megabits > 0 && *megabits < UINT32_MAX) {
      return Gbps{static_cast<double>(*megabits) / 1000};
    }
  }
  const auto gigabits = parse_number(split(text, ' ').front());
  return gigabits && *gigabits > 0 ? std::optional(Gbps{*gigabits}) : std::nullopt;
}

/// The largest RDMA MTU that fits a frame beside the headers that the driver allows for.
std::optional<int> read_roce_mtu(const fs::path& netdev, const PortInventory& port) {
  const std::uint64_t header_bytes = port.family == DriverFamily::rxe ? 80 : 96;
  const auto frame_bytes = sysfs::number(netdev / "mtu");
  if (!frame_bytes || *frame_bytes < 256 + header_bytes) {
    return std::nullopt;
  }
  return static_cast<int>(std::bit_floor(std::min<std::uint64_t>(*frame_bytes - header_bytes, 4096)));
}

std::string subnet_of(const fs::path& root, const PortInventory& port) {
  if (port.link_layer == LinkLayer::infiniband) {
    // Until a subnet manager has configured it, every port shows the default prefix.
    const bool configured = port.state == PortState::active || port.state == PortState::armed;
    return configured && !port.gids.empty() ? to_text(network_of(port.gids.front().gid, 64)) + "/64" : "";
  }
  // Not the job's entry: a wrong NCCL_IB_GID_INDEX is a finding of its own, and moves no cable.
  auto entry = std::ranges::find(port.gids, port.gid_index.value_or(-1), &GidEntry::index);
  if (entry == port.gids.end() || is_link_local(entry->gid)) {
    entry =
        std::ranges::find(port.gids, choose_gid_index(port.link_layer, port.gids, {}).value_or(-1), &GidEntry::index);
  }
  if (entry == port.gids.end() || is_link_local(entry->gid)) {
    return {};
  }
  return sysfs::answer(root, fmt::format("networks/{}.{}", port.device, port.number),
                       [&] { return sysfs::is_live(root) ? local_network_of(entry->gid) : ""; });
}

/// An IPv4 address or mask is padded to the IPv4-mapped form with `padding`.
Gid gid_from_socket_address(const sockaddr& address, int family, Gid padding) {
  if (family == AF_INET) {
    std::memcpy(&padding[12], &reinterpret_cast<const sockaddr_in&>(address).sin_addr, sizeof(in_addr));
  } else {
    std::memcpy(padding.data(), &reinterpret_cast<const sockaddr_in6&>(address).sin6_addr, sizeof(in6_addr));
  }
  return padding;
}

}  // namespace

fs::path rdma_device_folder(const fs::path& root, const PortInventory& port) {
  fs::path usual = root / "class/infiniband" / port.device;
  return sysfs::present(usual) || !port.pci
             ? usual
             : root / "bus/pci/devices" / to_text(*port.pci) / "infiniband" / port.device;
}

std::string network_text(const Gid& gid, int prefix_bits) {
  const bool is_ipv4 = is_ipv4_mapped(gid);
  const std::string network = to_text(network_of(gid, prefix_bits + (is_ipv4 ? ipv4_mapped_prefix_bits : 0)));
  return fmt::format("{}/{}", is_ipv4 ? network.substr(network.rfind(':') + 1) : network, prefix_bits);
}

std::string local_network_of(const Gid& gid) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    return {};
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  const int family = is_ipv4_mapped(gid) ? AF_INET : AF_INET6;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr == nullptr || entry->ifa_netmask == nullptr || entry->ifa_addr->sa_family != family ||
        gid_from_socket_address(*entry->ifa_addr, family, gid) != gid) {
      continue;
    }
    int prefix_bits = 0;
    for (const std::uint8_t byte : gid_from_socket_address(*entry->ifa_netmask, family, {})) {
      prefix_bits += std::popcount(byte);
    }
    return network_text(gid, prefix_bits);
  }
  return {};
}

std::uint64_t interface_id_of(const Gid& gid) {
  std::uint64_t id = 0;
  for (const std::uint8_t byte : std::span(gid).last<8>()) {
    id = id << 8 | byte;
  }
  return id;
}

void refresh_port(PortInventory& port, const std::string& sysfs_root, const Environment& nccl_settings) {
  const fs::path root = sysfs_root;
  const fs::path folder = rdma_device_folder(root, port) / "ports" / std::to_string(port.number);
  port.state = read_port_state(folder);
  port.physical_state = without_code(sysfs::text(folder / "phys_state"));
  port.lid = static_cast<std::uint32_t>(sysfs::number(folder / "lid", 16).value_or(0));
  port.gids = read_gid_table(folder, port);
  port.gid_index = choose_gid_index(port.link_layer, port.gids, nccl_settings);
  port.pkeys = read_pkey_table(folder);
  port.subnet = subnet_of(root, port);

  if (port.link_layer == LinkLayer::ethernet) {
    // The GID may belong to a VLAN, bond or pod interface on top of the port's own.
    const std::string carrier = sysfs::text(folder / "gid_attrs/ndevs" / std::to_string(port.gid_index.value_or(0)));
    if (port.netdev.empty()) {
      port.netdev = carrier;
    }
    if (const auto mtu = read_roce_mtu(root / "class/net" / (carrier.empty() ? port.netdev : carrier), port)) {
      port.mtu_bytes = mtu;
    }
  }
  port.rate = read_port_rate(root, folder, port);
}

}  // namespace fabric_probe
