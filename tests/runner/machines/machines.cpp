#include "tests/runner/machines/machines.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace fabric_probe {
namespace {
namespace machines {

using Folder = BuiltNode::Folder;

constexpr PciKind h100{"0x030200", "0x10de", "0x2330"};
constexpr PciKind b300{"0x030200", "0x10de", "0x3182"};
constexpr PciKind gb300{"0x030200", "0x10de", "0x31c2"};
constexpr PciKind mi300x{"0x120000", "0x1002", "0x74a1"};
constexpr PciKind connectx7_infiniband{"0x020700", "0x15b3", "0x1021"};
constexpr PciKind connectx7_ethernet{"0x020000", "0x15b3", "0x1021"};
constexpr PciKind connectx8_infiniband{"0x020700", "0x15b3", "0x1023"};
constexpr PciKind connectx8_ethernet{"0x020000", "0x15b3", "0x1023"};
constexpr PciKind connectx_virtual{"0x020000", "0x15b3", "0x101e"};
constexpr PciKind data_direct_function{"0x080100", "0x15b3", "0x2100"};
constexpr PciKind thor2{"0x020000", "0x14e4", "0x1760"};
constexpr PciKind pollara{"0x020000", "0x1dd8", "0x1002"};

constexpr int gpus_on_a_board = 8;
constexpr int front_end_network = 200;

std::string address(int domain, int bus, int device = 0, int function = 0) {
  return fmt::format("{:04x}:{:02x}:{:02x}.{}", domain, bus, device, function);
}

/// The free port of a PCIe switch that has a GPU on its other one.
struct AdapterSlot {
  Folder bridge;
  int bus = 0;
  int numa_node = 0;

  Folder add(BuiltNode& node, const PciKind& kind, const PcieLink& link = gen5_x16, int function = 0) const {
    return node.add_function(bridge, address(0, bus, 0, function), kind, link, numa_node);
  }
};

/// One eighth of an HGX or OAM board, on a Gen5 CPU.
AdapterSlot add_gpu_switch(BuiltNode& node, int position, const PciKind& gpu, const PcieLink& link = gen5_x16) {
  const int bus = 0x10 * (position + 1);
  const int numa_node = position / 4;
  const Folder root =
      node.add_bridge(BuiltNode::root_bus(fmt::format("0000:{:02x}", bus)), address(0, bus, 1), gen5_x16, numa_node);
  const Folder uplink = node.add_bridge(root, address(0, bus + 1), link, numa_node);
  node.set_current_link(uplink, gen5_x16);
  const Folder gpu_bridge = node.add_bridge(uplink, address(0, bus + 2, 1), link, numa_node);
  node.set_iommu_type(node.add_gpu(gpu_bridge, address(0, bus + 4), gpu, link, numa_node), "identity");
  return {node.add_bridge(uplink, address(0, bus + 2, 0), link, numa_node), bus + 3, numa_node};
}

/// A two-port card for storage and management, straight on the CPU.
void add_front_end(BuiltNode& node, int first_name, int gbps) {
  const Folder root = node.add_bridge(BuiltNode::root_bus("0000:e0"), address(0, 0xe0, 1), gen5_x16, 0);
  for (int function = 0; function < 2; ++function) {
    node.add_adapter(node.add_function(root, address(0, 0xe1, 0, function), connectx7_ethernet, gen5_x16, 0),
                     {.name = fmt::format("mlx5_{}", first_name + function),
                      .board = "MT_0000000834",
                      .layer = LinkLayer::ethernet,
                      .gbps = gbps,
                      .network = front_end_network + function});
  }
}

BuiltAdapter roce_adapter(std::string name, int position) {
  return {.name = std::move(name), .board = "MT_0000000838", .layer = LinkLayer::ethernet, .network = position};
}

void build_dgx_h100(BuiltNode& node) {
  constexpr std::array names{0, 3, 4, 5, 6, 9, 10, 11};
  for (int position = 0; position < gpus_on_a_board; ++position) {
    node.add_adapter(add_gpu_switch(node, position, h100).add(node, connectx7_infiniband),
                     {.name = fmt::format("mlx5_{}", names.at(position)), .board = "MT_0000000838"});
  }
  add_front_end(node, 1, 200);
}

/// Each node's driver has numbered the adapters in another order.
void build_hgx_on_routed_roce(BuiltNode& node) {
  for (int position = 0; position < gpus_on_a_board; ++position) {
    node.add_adapter(add_gpu_switch(node, position, h100).add(node, connectx7_ethernet),
                     roce_adapter(fmt::format("mlx5_{}", (position + 3 * node.index) % gpus_on_a_board), position));
  }
  add_front_end(node, 8, 100);
}

void build_hgx_with_bonds(BuiltNode& node) {
  for (int position = 0; position < gpus_on_a_board; ++position) {
    const AdapterSlot slot = add_gpu_switch(node, position, h100);
    BuiltAdapter adapter = roce_adapter(fmt::format("mlx5_bond_{}", position), position);
    adapter.gbps = 200;  // of one member
    adapter.bond = fmt::format("bond{}", position);
    std::string members;
    for (int member = 0; member < 2; ++member) {
      const std::string name = fmt::format("ens{}f{}", position, member);
      const Folder function = slot.add(node, connectx7_ethernet, gen5_x16, member);
      const Folder interface = function / "net" / name;
      node.link("class/net/" + name, interface);
      node.link(interface / "device", function);
      node.write(interface / "speed", "200000");
      node.write(interface / "bonding_slave/state", "active");
      node.write(interface / "bonding_slave/mii_status", "up");
      members += name + " ";
      if (member == 0) {
        node.add_adapter(function, adapter);
      }
    }
    node.write("class/net/" + adapter.bond + "/bonding/slaves", members);
    node.write("class/net/" + adapter.bond + "/speed", "400000");
  }
}

/// It sees each card's physical function and both virtual ones, and was given one of those: not the same on each node.
void build_sriov_pod(BuiltNode& node) {
  for (int position = 0; position < gpus_on_a_board; ++position) {
    const AdapterSlot slot = add_gpu_switch(node, position, h100);
    Folder physical;
    for (int function = 0; function < 3; ++function) {
      const Folder folder = slot.add(node, function == 0 ? connectx7_ethernet : connectx_virtual, gen5_x16, function);
      BuiltAdapter adapter = roce_adapter(fmt::format("mlx5_{}", function * gpus_on_a_board + position), position);
      adapter.has_address = adapter.has_uverbs_node = function == 1 + (position + node.index) % 2;
      node.add_adapter(folder, adapter);
      if (function == 0) {
        physical = folder;
      } else {
        node.link(folder / "physfn", physical);
      }
    }
  }
}

/// Each ConnectX-8 shows 12 ports, of which four carry a plane each. Four ConnectX-7 functions manage the NVSwitches.
void build_b300_with_planes(BuiltNode& node) {
  for (int position = 0; position < gpus_on_a_board; ++position) {
    BuiltAdapter adapter = roce_adapter(fmt::format("roce_r{}", position), 4 * position);
    adapter.board = "NVD0000000072";
    adapter.gbps = 200;
    adapter.ports = {3, 6, 9, 12};
    adapter.disabled_ports_up_to = 12;
    node.add_adapter(add_gpu_switch(node, position, b300, gen6_x16).add(node, connectx8_ethernet, gen6_x16), adapter);
  }
  const Folder root = node.add_bridge(BuiltNode::root_bus("0000:e0"), address(0, 0xe0, 1), gen5_x16, 0);
  for (int function = 0; function < 4; ++function) {
    node.add_adapter(node.add_function(root, address(0, 0xe1, 0, function), connectx7_infiniband, {16, 2}, 0),
                     {.name = fmt::format("mezz_{}", function), .board = "NVD0000000079", .gbps = 100});
  }
}

/// The GPU and the adapter's Data Direct function share a switch that has one lane to the CPU. The adapter proper is in
/// another PCI domain, on a Gen5 root port.
void build_gb300(BuiltNode& node) {
  constexpr std::uint8_t root_acs = 0x1c;
  constexpr std::uint8_t acs_towards_function = 0x19;
  constexpr std::uint8_t acs_towards_gpu = 0x15;
  constexpr std::uint8_t kernel_acs = 0x1d;
  for (int position = 0; position < 4; ++position) {
    const int numa = position / 2;
    const int domain = 0x10 * numa + 8 + position % 2;
    const Folder root = node.add_bridge(BuiltNode::root_bus(fmt::format("{:04x}:00", domain)), address(domain, 0),
                                        gen5_x16, numa, root_acs);
    const Folder uplink = node.add_bridge(root, address(domain, 1), gen6_x16, numa);
    node.set_current_link(uplink, {16, 1});
    const Folder to_function = node.add_bridge(uplink, address(domain, 2, 0), gen6_x16, numa, acs_towards_function);
    node.add_function(to_function, address(domain, 3), data_direct_function, gen6_x16, numa);
    Folder above_gpu = node.add_bridge(uplink, address(domain, 2, 1), gen6_x16, numa, acs_towards_gpu);
    for (const int bus : {4, 5}) {
      above_gpu = node.add_bridge(above_gpu, address(domain, bus), gen6_x16, numa, kernel_acs);
    }
    node.set_iommu_type(node.add_gpu(above_gpu, address(domain, 6), gb300, gen6_x16, numa), "DMA");

    const int own_domain = 0x10 * numa + 2 * (1 - position % 2);  // in the opposite order to the GPUs
    const Folder own_root = node.add_bridge(BuiltNode::root_bus(fmt::format("{:04x}:00", own_domain)),
                                            address(own_domain, 0), gen5_x16, numa, kernel_acs);
    const Folder adapter = node.add_function(own_root, address(own_domain, 1), connectx8_infiniband, gen6_x16, numa);
    node.set_current_link(adapter, gen5_x16);
    node.add_adapter(adapter, {.name = fmt::format("mlx5_{}", position),
                               .board = "MT_0000001513",
                               .gbps = 800,
                               .data_direct = address(domain, 3)});
  }
}

/// Every device has a PCI domain of its own and a made-up link. Only NCCL's file says which belong together.
void build_azure_vm(BuiltNode& node) {
  constexpr PcieLink made_up{2.5, 1};
  const auto bus_of = [](int domain) {
    return "devices/VMBUS:00/5620e0c7-8062-4dce-aeb7-520c7ef76171" / Folder(fmt::format("pci{:04x}:00", domain));
  };
  node.write("class/dmi/id/sys_vendor", "Microsoft Corporation");
  node.write("class/dmi/id/product_name", "Virtual Machine");
  std::string layout = "<system version=\"1\">";
  for (int position = 0; position < gpus_on_a_board; ++position) {
    const int numa = position / 4;
    const int gpu_domain = position + 1;
    const int adapter_domain = 0x101 + position;
    node.add_gpu(bus_of(gpu_domain), address(gpu_domain, 0), h100, made_up, numa);
    node.add_adapter(node.add_function(bus_of(adapter_domain), address(adapter_domain, 0),
                                       {"0x020700", "0x15b3", "0x101e"}, made_up, numa),
                     {.name = fmt::format("mlx5_ib{}", position), .board = "MSF0000000047", .pkeys = {0x800b, 0x7fff}});
    layout += fmt::format(
        R"({}<pci busid="ffff:ff:0{}.0" class="0x060400"><pci busid="{}" class="0x030200"/><pci busid="{}" class="0x020700"/></pci>{})",
        position % 4 == 0 ? fmt::format(R"(<cpu numaid="{}">)", numa) : "", position + 1, address(gpu_domain, 0),
        address(adapter_domain, 0), position % 4 == 3 ? "</cpu>" : "");
  }
  node.add_adapter(node.add_function(bus_of(0x7870), address(0x7870, 0, 2), connectx_virtual, made_up, 0),
                   {.name = "mlx5_an0",
                    .board = "MSF0000000041",
                    .layer = LinkLayer::ethernet,
                    .gbps = 100,
                    .network = front_end_network});
  node.write("ndv5-topo.xml", layout + "</system>");
  node.environment["NCCL_TOPO_FILE"] = node.root() + "/ndv5-topo.xml";
}

void build_mi300x(BuiltNode& node, const PciKind& kind, const std::string& driver, const std::string& name) {
  for (int position = 0; position < gpus_on_a_board; ++position) {
    BuiltAdapter adapter = roce_adapter(name + std::to_string(position), position);
    adapter.board.clear();
    adapter.driver = driver;
    node.add_adapter(add_gpu_switch(node, position, mi300x).add(node, kind), adapter);
  }
}

constexpr auto all = std::to_array<BuiltMachine>({
    {.name = "DgxH100", .build = build_dgx_h100, .excluded_ports = 2},
    {.name = "HgxOnRoutedRoce", .build = build_hgx_on_routed_roce, .excluded_ports = 2},
    {.name = "HgxWithBonds", .build = build_hgx_with_bonds, .line_gbps = 200},
    {.name = "SriovPod", .build = build_sriov_pod, .excluded_ports = 16},
    {.name = "B300WithPlanes", .build = build_b300_with_planes, .links = 32, .excluded_ports = 68, .line_gbps = 200},
    {.name = "Gb300", .build = build_gb300, .gpus = 4, .links = 4, .line_gbps = 800},
    {.name = "AzureVm", .build = build_azure_vm, .excluded_ports = 1},
    {.name = "BroadcomAdapters",
     .build = [](BuiltNode& node) { build_mi300x(node, thor2, "bnxt_en", "bnxt_re"); },
     .has_nvidia_gpus = false},
    {.name = "AmdAdapters",
     .build = [](BuiltNode& node) { build_mi300x(node, pollara, "ionic", "rdma"); },
     .has_nvidia_gpus = false},
});

}  // namespace machines
}  // namespace

std::span<const BuiltMachine> built_machines() {
  return machines::all;
}

const BuiltMachine& built_machine(std::string_view name) {
  return *std::ranges::find(machines::all, name, &BuiltMachine::name);
}

}  // namespace fabric_probe
