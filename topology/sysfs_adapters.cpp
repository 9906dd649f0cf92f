#include "topology/sysfs_adapters.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "record/ceiling.hpp"
#include "support/text.hpp"
#include "topology/port_state.hpp"
#include "topology/sysfs.hpp"
#include "topology/sysfs_pci.hpp"
#include "topology/usable_ports.hpp"

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

/// Each device's name and PCI function, and for a software device the interface that it runs on.
std::vector<PortInventory> list_rdma_devices(const fs::path& root) {
  std::vector<PortInventory> devices;
  for (const std::string& name : sysfs::names(root / "class/infiniband")) {
    const fs::path folder = root / "class/infiniband" / name;
    PortInventory device{.device = name, .netdev = sysfs::text(folder / "parent")};
    device.software =
        !device.netdev.empty() || sysfs::resolved(folder).string().find("/devices/virtual/") != std::string::npos;
    device.pci = enclosing_pci_function(device.netdev.empty() ? folder / "device"
                                                              : root / "class/net" / device.netdev / "device");
    devices.push_back(std::move(device));
  }
  if (sysfs::is_live(root)) {
    return devices;
  }
  // A copy of sysfs without links still shows each device under its PCI function.
  for (const PciAddress& address : list_pci_functions(root)) {
    for (const std::string& name : sysfs::names(root / "bus/pci/devices" / to_text(address) / "infiniband")) {
      const auto known = std::ranges::find(devices, name, &PortInventory::device);
      if (known == devices.end()) {
        devices.push_back({.device = name, .pci = address});
      } else if (!known->pci) {
        known->pci = address;
      }
    }
  }
  return devices;
}

void describe_driver(const fs::path& root, const fs::path& folder, Adapter& adapter) {
  PortInventory& port = adapter.port;
  // iWARP connects only through its connection manager, and usNIC has no RC at all.
  const std::string node_type = sysfs::text(folder / "node_type");
  const bool iwarp = node_type.ends_with("RNIC");
  std::string module = port.pci ? read_pci_driver(root, *port.pci) : "";
  if (port.software) {
    module = iwarp ? "siw" : "rdma_rxe";
    port.family = iwarp ? DriverFamily::other : DriverFamily::rxe;
  } else if (is_efa(adapter.identity)) {
    port.family = DriverFamily::efa;
  } else {
    port.family = driver_family_of(module.empty() ? port.device : module);
  }
  port.supports_rc = port.family != DriverFamily::efa && !iwarp && node_type.find("usNIC") == std::string::npos;
  if (module.empty() && port.family == DriverFamily::mlx5) {
    module = "mlx5_core";
  }
  port.driver_version = module.empty() ? "" : sysfs::text(root / "module" / module / "version");
  port.firmware = sysfs::text(folder / "fw_ver");
  port.model = port.software ? module : sysfs::text(folder / "board_id");
  if (port.model.empty()) {
    port.model = to_text(adapter.identity);
  }
}

/// The interface of the port itself. Representors and IPoIB children sit beside it, under longer names.
std::string find_netdev(const fs::path& root, const PortInventory& port, const fs::path& device_folder) {
  fs::path folder = device_folder / "device/net";
  if (!sysfs::present(folder) && port.pci) {
    folder = root / "bus/pci/devices" / to_text(*port.pci) / "net";
  }
  std::string found;
  for (const std::string& name : sysfs::names(folder)) {
    const bool this_port = sysfs::number(folder / name / "dev_port").value_or(0) + 1 == std::uint64_t(port.number);
    if (this_port && (found.empty() || name.size() < found.size())) {
      found = name;
    }
  }
  return found;
}

std::uint64_t read_port_guid(const fs::path& device_folder, const PortInventory& port) {
  if (port.link_layer == LinkLayer::infiniband && !port.gids.empty() && port.gids.front().index == 0) {
    return interface_id_of(port.gids.front().gid);
  }
  // Only a device with a single port lends it the node's GUID.
  return sysfs::numbered(device_folder / "ports").size() == 1 ? parse_guid(sysfs::text(device_folder / "node_guid"))
                                                              : 0;
}

/// A card wired to two sockets, or split into functions, shows each of its ports several times under one image GUID.
std::string physical_port_of(const fs::path& root, const fs::path& device_folder, const PortInventory& port) {
  if (port.software || !port.pci) {
    return {};
  }
  const PciAddress function = read_physical_function(root, *port.pci).value_or(*port.pci);
  const std::uint64_t image = parse_guid(sysfs::text(device_folder / "sys_image_guid"));
  const std::string card = image != 0 ? fmt::format("{:016x}", image) : to_text(slot_of(function));
  const std::string label = sysfs::text(root / "class/net" / port.netdev / "phys_port_name");
  const auto labelled = label.starts_with('p') ? parse_unsigned(label.substr(1)) : std::nullopt;
  return fmt::format("{}/{}/{}", card, labelled.value_or(function.function), port.number);
}

}  // namespace

std::uint64_t parse_guid(std::string_view text) {
  std::string digits(text);
  std::erase(digits, ':');
  return parse_unsigned(digits, 16).value_or(0);
}

std::vector<Adapter> read_adapters(const fs::path& root, const Environment& nccl_settings) {
  std::vector<Adapter> adapters;
  for (PortInventory& listed : list_rdma_devices(root)) {
    const fs::path folder = rdma_device_folder(root, listed);
    Adapter device{.port = std::move(listed)};
    if (device.port.pci) {
      device.identity = read_pci_identity(root, *device.port.pci);
      device.port.pcie_path = read_pcie_path(root, *device.port.pci);
      if (const auto best = device.port.pcie_path.front().lower_max; best && !device.port.software) {
        device.pcie_rate = pcie_line_rate(*best);
      }
    }
    describe_driver(root, folder, device);

    for (const int number : sysfs::numbered(folder / "ports")) {
      Adapter& adapter = adapters.emplace_back(device);
      PortInventory& port = adapter.port;
      port.number = number;
      const std::string layer = to_lower(sysfs::text(folder / "ports" / std::to_string(number) / "link_layer"));
      port.link_layer = enum_named<LinkLayer>(layer).value_or(LinkLayer::unknown);
      if (port.netdev.empty()) {
        port.netdev = find_netdev(root, port, folder);
      }
      refresh_port(port, root.string(), nccl_settings);
      port.guid = read_port_guid(folder, port);
      adapter.kind = port.model.empty() ? "" : port.model + " " + layer;
      adapter.physical_port = physical_port_of(root, folder, port);
    }
  }
  mark_unusable_and_duplicate_ports(root, adapters);
  return adapters;
}

}  // namespace fabric_probe
