#include "tests/doubles/double_cluster.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <future>

#include "tests/doubles/bond_double.hpp"

namespace fabric_probe {
namespace {

namespace fs = std::filesystem;

void link_in_tree(const ScratchFolder& sysfs, const fs::path& name, const fs::path& target) {
  fs::create_directories((sysfs.path() / name).parent_path());
  fs::create_directory_symlink(sysfs.path() / target, sysfs.path() / name);
}

fs::path add_tree_function(const ScratchFolder& sysfs, const fs::path& parent, const std::string& address,
                           const std::string& vendor, const std::string& pci_class) {
  fs::path folder = parent / address;
  sysfs.write(folder / "vendor", vendor + "\n");
  sysfs.write(folder / "device", "0x1021\n");
  sysfs.write(folder / "class", pci_class + "\n");
  sysfs.write(folder / "numa_node", "0\n");
  for (const std::string which : {"current", "max"}) {
    sysfs.write(folder / (which + "_link_speed"), "32.0 GT/s PCIe\n");
    sysfs.write(folder / (which + "_link_width"), "16\n");
  }
  sysfs.write(folder / "aer_dev_correctable", "BadTLP 0\nTOTAL_ERR_COR 0\n");
  link_in_tree(sysfs, fs::path("bus/pci/devices") / address, folder);
  return folder;
}

fs::path port_folder_in_tree(const DoublePort& port) {
  return fs::path("class/infiniband") / port.device / "ports" / std::to_string(port.number);
}

void write_port_state(const ScratchFolder& sysfs, const DoublePort& port) {
  const fs::path folder = port_folder_in_tree(port);
  const bool ethernet = port.layer == LinkLayer::ethernet;
  sysfs.write(folder / "link_layer", ethernet ? "Ethernet\n" : "InfiniBand\n");
  sysfs.write(folder / "state", port.up ? "4: ACTIVE\n" : "1: DOWN\n");
  sysfs.write(folder / "phys_state", port.up ? "5: LinkUp\n" : "2: Polling\n");
  sysfs.write(folder / "rate", fmt::format("{} Gb/sec (4X NDR)\n", port.rate.value));
  sysfs.write(folder / "lid", fmt::format("{:#x}\n", port.lid));
  fs::remove_all(sysfs.path() / folder / "gids");
  for (const auto& [index, gid] : port.gids) {
    std::string text;
    for (std::size_t byte = 0; byte < gid.size(); byte += 2) {
      text += fmt::format("{:02x}{:02x}{}", gid[byte], gid[byte + 1], byte + 2 < gid.size() ? ':' : '\n');
    }
    sysfs.write(folder / "gids" / std::to_string(index), text);
    sysfs.write(folder / "gid_attrs/types" / std::to_string(index),
                ethernet && index % 2 == 1 ? "RoCE v2\n" : "IB/RoCE v1\n");
  }
  for (std::size_t index = 0; index < port.pkeys.size(); ++index) {
    sysfs.write(folder / "pkeys" / std::to_string(index), fmt::format("{:#06x}\n", port.pkeys[index]));
  }
}

/// Returns the adapter's folder.
fs::path add_tree_switch(const ScratchFolder& sysfs, int rail, const std::string& gpu_vendor) {
  const RailAddresses addresses = rail_addresses(rail);
  const auto add_bridge = [&](const fs::path& parent, const std::string& address) {
    return add_tree_function(sysfs, parent, address, "0x1000", "0x060400");
  };
  const fs::path uplink = add_bridge(add_bridge("devices/pci0000:00", addresses.root_port), addresses.uplink);
  if (!gpu_vendor.empty()) {
    add_tree_function(sysfs, add_bridge(uplink, addresses.gpu_bridge), addresses.gpu, gpu_vendor,
                      gpu_vendor == "0x10de" ? "0x030200" : "0x120000");
  }
  return add_tree_function(sysfs, add_bridge(uplink, addresses.adapter_bridge), addresses.adapter, "0x15b3",
                           "0x020700");
}

void write_double_tree(const ScratchFolder& sysfs, const DoubleNode& node) {
  int rail = 0;
  for (const DoublePort& port : node.host.ports) {
    const fs::path device = fs::path("class/infiniband") / port.device;
    if (!fs::exists(sysfs.path() / device)) {
      link_in_tree(sysfs, device / "device", add_tree_switch(sysfs, rail++, node.gpu_vendor));
      sysfs.write(device / "board_id", "MT_0000000838\n");
    }
    write_port_state(sysfs, port);
    for (const char* counter : {"packet_seq_err", "out_of_sequence", "local_ack_timeout_err", "lifespan"}) {
      sysfs.write(port_folder_in_tree(port) / "hw_counters" / counter, "0\n");
    }
    for (const char* counter : {"symbol_error", "link_downed", "port_xmit_data", "port_rcv_data"}) {
      sysfs.write(port_folder_in_tree(port) / "counters" / counter, "0\n");
    }
  }
}

}  // namespace

Gid ipv4_gid(int rail, int node) {
  return {0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 192, 0, 2, static_cast<std::uint8_t>(16 * rail + node + 1)};
}

RailAddresses rail_addresses(int rail) {
  const auto on_bus = [rail](int bus, int device) {
    return fmt::format("0000:{:02x}:{:02x}.0", 16 * rail + bus, device);
  };
  return {.root_port = fmt::format("0000:00:{:02x}.0", rail + 1),
          .uplink = on_bus(10, 0),
          .adapter_bridge = on_bus(11, 0),
          .gpu_bridge = on_bus(11, 1),
          .adapter = on_bus(12, 0),
          .gpu = on_bus(13, 0)};
}

DoubleNode healthy_double_node(int index, LinkLayer layer, int rails) {
  DoubleNode node;
  for (int rail = 0; rail < rails; ++rail) {
    DoublePort port{.device = fmt::format("mlx5_{}", rail), .layer = layer};
    const auto id = static_cast<std::uint8_t>(16 * rail + index + 1);
    const Gid link_local{0xfe, 0x80, 0, 0, 0, 0, 0, 0, 2, 0, 0, 0, 0, 0, 0, id};
    port.gids[0] = link_local;
    if (layer == LinkLayer::ethernet) {
      port.gids[1] = link_local;
      port.gids[2] = port.gids[3] = ipv4_gid(rail, index);
    } else {
      port.lid = id;
    }
    node.host.ports.push_back(std::move(port));
  }
  return node;
}

DoubleCluster::DoubleCluster(const std::vector<DoubleNode>& nodes) {
  for (const DoubleNode& node : nodes) {
    hosts_.push_back(fmt::format("n{}", hosts_.size()));
    write_double_tree(sysfs_.emplace_back(), node);
    write_bonds(sysfs_.back(), node.host);
    nodes_.push_back(make_hardware_node({.verbs = verbs_.add_host(node.host),
                                         .cuda_library = cuda_double_library,
                                         .environment = node.environment,
                                         .ask_interface = bond_interfaces(verbs_, nodes_.size(), node.host)}));
  }
}

std::vector<std::optional<Reply>> DoubleCluster::exchange(std::vector<Call> calls, Seconds /*timeout*/) {
  std::vector<std::future<Reply>> running;
  running.reserve(calls.size());
  for (Call& call : calls) {
    if (auto* discover = std::get_if<DiscoverRequest>(&call.request)) {
      discover->settings.discovery.sysfs_root = sysfs(call.node).path().string();
    }
    running.push_back(std::async(std::launch::async, [this, &call] { return serve(node(call.node), call.request); }));
  }
  std::vector<std::optional<Reply>> replies;
  for (std::size_t index = 0; index < calls.size(); ++index) {
    Reply& reply = *replies.emplace_back(running[index].get());
    if (auto* inventory = std::get_if<NodeInventory>(&reply)) {
      inventory->host = hosts_[calls[index].node];
    }
  }
  return replies;
}

void DoubleCluster::change_port(NodeIndex node, PortIndex port, const std::function<void(DoublePort&)>& change) {
  verbs_.change_port(node, port, change);
  write_port_state(sysfs(node), verbs_.port(node, port));
}

}  // namespace fabric_probe
