#include "tests/runner/machines/built_node.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fabric_probe {
namespace {

std::string sysfs_form_of(std::span<const std::uint8_t> bytes) {
  std::string text;
  for (std::size_t at = 0; at < bytes.size(); at += 2) {
    text += fmt::format("{}{:02x}{:02x}", at == 0 ? "" : ":", bytes[at], bytes[at + 1]);
  }
  return text;
}

Gid built_link_local_gid(int node, int port) {
  return {0xfe,
          0x80,
          0,
          0,
          0,
          0,
          0,
          0,
          0xa0,
          0x88,
          0xc2,
          3,
          0,
          0x77,
          static_cast<std::uint8_t>(node),
          static_cast<std::uint8_t>(port)};
}

}  // namespace

BuiltNode::BuiltNode(int node_index) : index(node_index) {
  write("fabric-probe/host", fmt::format("n{}", index));
  write("fabric-probe/kernel", "6.8.0-51-generic");
}

void BuiltNode::link(const Folder& name, const Folder& target) const {
  std::filesystem::create_directories(sysfs_.path() / name.parent_path());
  std::filesystem::create_directories(sysfs_.path() / target);
  std::filesystem::create_directory_symlink(target.lexically_relative(name.parent_path()), sysfs_.path() / name);
}

void BuiltNode::set_current_link(const Folder& function, const PcieLink& link) const {
  write(function / "current_link_speed", fmt::format("{:.1f} GT/s PCIe", link.gigatransfers_per_s));
  write(function / "current_link_width", std::to_string(link.lanes));
}

void BuiltNode::set_iommu_type(const Folder& function, const std::string& type) const {
  link(function / "iommu_group", "kernel/iommu_groups/1");
  write("kernel/iommu_groups/1/type", type);
}

BuiltNode::Folder BuiltNode::add_function(const Folder& above, const std::string& address, const PciKind& kind,
                                          const PcieLink& best, int numa_node) {
  Folder folder = above / address;
  link("bus/pci/devices/" + address, folder);
  write(folder / "class", kind.class_code);
  write(folder / "vendor", kind.vendor);
  write(folder / "device", kind.device);
  write(folder / "numa_node", std::to_string(numa_node));
  write(folder / "max_link_speed", fmt::format("{:.1f} GT/s PCIe", best.gigatransfers_per_s));
  write(folder / "max_link_width", std::to_string(best.lanes));
  write(folder / "aer_dev_correctable", "BadTLP 0\nTOTAL_ERR_COR 0");
  set_current_link(folder, best);
  return folder;
}

BuiltNode::Folder BuiltNode::add_bridge(const Folder& above, const std::string& address, const PcieLink& best,
                                        int numa_node, std::uint8_t acs_control) {
  Folder folder = add_function(above, address, {"0x060400", "0x1000", "0xc030"}, best, numa_node);
  std::string config(0x108, '\0');
  config[0x100] = 0x0d;  // the ACS capability
  config[0x106] = static_cast<char>(acs_control);
  write(folder / "config", config);
  return folder;
}

BuiltNode::Folder BuiltNode::add_gpu(const Folder& above, const std::string& address, const PciKind& kind,
                                     const PcieLink& best, int numa_node) {
  gpus.push_back(address);
  return add_function(above, address, kind, best, numa_node);
}

void BuiltNode::add_adapter(const Folder& function, const BuiltAdapter& adapter) {
  const Folder device = function / "infiniband" / adapter.name;
  link("class/infiniband/" + adapter.name, device);
  link(device / "device", function);
  link(function / "driver", "bus/pci/drivers/" + adapter.driver);
  write(device / "board_id", adapter.board);
  write(device / "fw_ver", "28.43.1014");
  const Gid first = built_link_local_gid(index, ports_made_ + 1);
  write(device / "node_guid", sysfs_form_of(std::span(first).last<8>()));

  const std::string uverbs = fmt::format("uverbs{}", adapters.size());
  write("class/infiniband_verbs/" + uverbs + "/ibdev", adapter.name);
  if (!adapter.has_uverbs_node) {
    write("fabric-probe/uverbs/" + uverbs, "its uverbs node is not in /dev/infiniband");
  }
  adapters.emplace(adapter.name, adapter);
  if (!adapter.data_direct.empty()) {
    std::string lines;
    for (const auto& [name, known] : adapters) {
      lines += known.data_direct.empty() ? "" : name + " " + known.data_direct + "\n";
    }
    write("fabric-probe/data-direct", lines);
  }

  for (int number = 1; number <= adapter.disabled_ports_up_to; ++number) {
    const Folder port = device / "ports" / std::to_string(number);
    write(port / "link_layer", "Ethernet");
    write(port / "state", "1: DOWN");
    write(port / "phys_state", "3: Disabled");
    write(port / "gids/0", sysfs_form_of(Gid{}));
  }
  int network = adapter.network;
  for (const int number : adapter.ports) {
    add_port(device, adapter, number, network++);
  }
}

void BuiltNode::add_port(const Folder& device, const BuiltAdapter& adapter, int number, int network) {
  const Folder folder = device / "ports" / std::to_string(number);
  const bool is_roce = adapter.layer == LinkLayer::ethernet;
  DoublePort port{.device = adapter.name, .number = number, .layer = adapter.layer, .pkeys = adapter.pkeys};
  port.data_direct = !adapter.data_direct.empty();
  port.gids[0] = built_link_local_gid(index, ++ports_made_);
  if (is_roce) {
    const std::string netdev = adapter.bond.empty() ? fmt::format("eth{}", ports_made_) : adapter.bond;
    write("class/net/" + netdev + "/mtu", "4200");
    port.gids[1] = port.gids[0];
    if (adapter.has_address) {  // a /31 of its own, as on a routed fabric
      port.gids[2] = port.gids[3] = {0,
                                     0,
                                     0,
                                     0,
                                     0,
                                     0,
                                     0,
                                     0,
                                     0,
                                     0,
                                     0xff,
                                     0xff,
                                     198,
                                     18,
                                     static_cast<std::uint8_t>(network),
                                     static_cast<std::uint8_t>(2 * index + 1)};
      write(fmt::format("fabric-probe/networks/{}.{}", adapter.name, number),
            fmt::format("198.18.{}.{}/31", network, 2 * index));
    }
    for (const auto& [at, gid] : port.gids) {
      write(folder / "gid_attrs/types" / std::to_string(at), at % 2 == 1 ? "RoCE v2" : "IB/RoCE v1");
      write(folder / "gid_attrs/ndevs" / std::to_string(at), netdev);
    }
  } else {
    port.lid = static_cast<std::uint16_t>(64 * index + ports_made_);
  }
  write(folder / "link_layer", is_roce ? "Ethernet" : "InfiniBand");
  write(folder / "state", "4: ACTIVE");
  write(folder / "phys_state", "5: LinkUp");
  write(folder / "rate", fmt::format("{} Gb/sec (4X)", adapter.gbps));
  write(folder / "lid", fmt::format("{:#x}", port.lid));
  for (const auto& [at, gid] : port.gids) {
    write(folder / "gids" / std::to_string(at), sysfs_form_of(gid));
  }
  for (std::size_t at = 0; at < port.pkeys.size(); ++at) {
    write(folder / "pkeys" / std::to_string(at), fmt::format("{:#06x}", port.pkeys[at]));
  }
  if (adapter.has_uverbs_node) {
    add_counters(folder, adapter.driver);
    host.ports.push_back(std::move(port));
  }
}

void BuiltNode::add_counters(const Folder& port, const std::string& driver) const {
  const auto names = driver == "bnxt_en" ? std::array{"seq_err_naks_rcvd", "oos_drop_count", "tx_bytes"}
                     : driver == "ionic" ? std::array{"req_rx_pkt_seq_err", "resp_rx_outouf_seq", "tx_rdma_ucast_bytes"}
                                         : std::array{"packet_seq_err", "out_of_sequence", "local_ack_timeout_err"};
  for (const char* name : names) {
    write(port / "hw_counters" / name, "0");
  }
  write(port / "hw_counters/lifespan", "0");
}

}  // namespace fabric_probe
