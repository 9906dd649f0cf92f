#include "tests/topology/sysfs_tree.hpp"

#include <fmt/format.h>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::string device_tree_folder(std::string_view path) {
  std::string folder = fmt::format("devices/pci0000:{}", path.substr(0, 2));
  for (const std::string_view part : split(path, '/')) {
    folder += fmt::format("/0000:{}", part);
  }
  return folder;
}

}  // namespace

void SysfsTree::write(const std::string& relative, const std::string& content) const {
  folder_.write(relative, content + "\n");
}

void SysfsTree::write_pci(const std::string& address, const std::string& file, const std::string& content) const {
  write("bus/pci/devices/0000:" + address + "/" + file, content);
}

void SysfsTree::link(const std::string& relative, const std::string& target) const {
  std::filesystem::create_directories((folder_.path() / relative).parent_path());
  std::filesystem::create_directories(folder_.path() / target);
  std::filesystem::create_directory_symlink(folder_.path() / target, folder_.path() / relative);
}

void SysfsTree::add_function(const std::string& path, const std::string& class_code, const std::string& vendor,
                             const std::string& device, int numa_node) const {
  const std::size_t slash = path.rfind('/');
  if (slash != std::string::npos) {
    add_function(path.substr(0, slash), "0x060400", "0x1000", "0xc030", numa_node);
  }
  if (std::filesystem::exists(folder_.path() / device_tree_folder(path))) {
    return;
  }
  const std::string address = path.substr(slash + 1);
  link("bus/pci/devices/0000:" + address, device_tree_folder(path));
  write_pci(address, "class", class_code);
  write_pci(address, "vendor", vendor);
  write_pci(address, "device", device);
  write_pci(address, "numa_node", std::to_string(numa_node));
  write_pci(address, "config", std::string(63, '\0'));
  set_link(address, "current", "32.0 GT/s PCIe", 16);
  set_link(address, "max", "32.0 GT/s PCIe", 16);
}

void SysfsTree::add_gpu(const std::string& path, int numa_node) const {
  add_function(path, "0x030200", "0x10de", "0x2330", numa_node);
}

void SysfsTree::add_hca(const std::string& path, const TreeHca& hca, int numa_node) {
  add_function(path, hca.link_layer == "InfiniBand" ? "0x020700" : "0x020000", "0x15b3", hca.pci_device, numa_node);
  const std::string folder = device_tree_folder(path) + "/infiniband/" + hca.name;
  link("class/infiniband/" + hca.name, folder);
  link(folder + "/device", device_tree_folder(path));
  const std::string own_guid = fmt::format("0200:0000:0001:{:04x}", next_guid_);
  write(folder + "/board_id", hca.board);
  write(folder + "/fw_ver", "28.39.1002");
  write(folder + "/node_guid", own_guid);
  write(folder + "/sys_image_guid", hca.image_guid.empty() ? own_guid : hca.image_guid);
  for (const int number : hca.ports) {
    const std::string port = fmt::format("{}/ports/{}/", folder, number);
    write(port + "link_layer", hca.link_layer);
    write(port + "rate", hca.rate);
    write(port + "state", hca.state);
    write(port + "phys_state", hca.state == "1: DOWN" ? "2: Polling" : "5: LinkUp");
    write(port + "lid", "0x1a");
    write(port + "pkeys/0", "0xffff");
    write(port + "gids/0", fmt::format("fe80:0000:0000:0000:0200:0000:0000:{:04x}", next_guid_++));
  }
}

void SysfsTree::add_pair(int bus, const TreeHca& hca, int numa_node) {
  add_hca(below_switch(bus, 0), hca, numa_node);
  add_gpu(below_switch(bus, 1), numa_node);
}

void SysfsTree::add_processors(int packages, int nodes_per_package) const {
  const int count = packages * nodes_per_package;
  write("devices/system/cpu/online", fmt::format("0-{}", count - 1));
  write("devices/system/node/online", fmt::format("0-{}", count - 1));
  for (int cpu = 0; cpu < count; ++cpu) {
    const int package = cpu / nodes_per_package;
    const std::string alone = fmt::format("{:08x}", 1 << cpu);
    const std::string folder = fmt::format("devices/system/cpu/cpu{}/topology/", cpu);
    write(folder + "physical_package_id", std::to_string(package));
    write(folder + "core_cpus", alone);
    write(folder + "package_cpus",
          fmt::format("{:08x}", ((1 << nodes_per_package) - 1) << package * nodes_per_package));
    write(fmt::format("devices/system/node/node{}/cpumap", cpu), alone);
    write(fmt::format("devices/system/node/node{}/meminfo", cpu), fmt::format("Node {} MemTotal: 1048576 kB", cpu));
  }
}

void SysfsTree::set_link(const std::string& address, const std::string& which, const std::string& speed,
                         int lanes) const {
  write_pci(address, which + "_link_speed", speed);
  write_pci(address, which + "_link_width", std::to_string(lanes));
}

void SysfsTree::set_acs_control(const std::string& address, std::uint8_t control) const {
  std::string config(4095, '\0');
  config.replace(0x100, 4, "\x01\x00\x01\x20", 4);  // AER, with the next capability at 0x200
  config.replace(0x200, 6, "\x0d\x00\x01\x00\x7f\x00", 6);
  config[0x206] = static_cast<char>(control);
  write_pci(address, "config", config);
}

NodeInventory SysfsTree::discover(DiscoverySettings settings, const Environment& environment) const {
  settings.sysfs_root = root();
  return discover_node(settings, environment);
}

std::string below_switch(int bus, int output) {
  return fmt::format("{:02x}:01.0/{:02x}:00.0/{:02x}:{:02x}.0/{:02x}:00.0", bus, bus + 1, bus + 2, output,
                     bus + 3 + output);
}

std::vector<std::string> gpu_map(const NodeInventory& node) {
  std::vector<std::string> lines;
  for (const GpuInventory& gpu : node.gpus) {
    if (!gpu.port) {
      lines.emplace_back("none");
      continue;
    }
    const PortInventory& port = node.ports.at(*gpu.port);
    lines.push_back(
        fmt::format("{} {}", port.device.empty() ? to_text(*port.pci) : port.device, name_of(gpu.distance)));
  }
  return lines;
}

std::vector<std::string> ports_used_as(const NodeInventory& node, PortUse use) {
  std::vector<std::string> names;
  for (const PortInventory& port : node.ports) {
    if (port.use == use) {
      names.push_back(port.device);
    }
  }
  return names;
}

}  // namespace fabric_probe
