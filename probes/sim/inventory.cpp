#include "probes/sim/inventory.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "probes/sim/dice.hpp"
#include "record/addressing.hpp"
#include "record/ceiling.hpp"
#include "record/hca_filter.hpp"

namespace fabric_probe::sim {
namespace {

struct AdapterModel {
  double up_to_gbps;
  const char* board_id;
  const char* firmware;
  const char* other_firmware;
};

constexpr auto adapter_models = std::to_array<AdapterModel>({
    {100, "MT_0000000010", "16.35.4030", "16.35.2000"},  // ConnectX-5
    {200, "MT_0000000223", "20.43.1014", "20.39.1002"},  // ConnectX-6
    {400, "MT_0000000838", "28.43.1014", "28.39.1002"},  // ConnectX-7
    {800, "MT_0000001167", "40.45.1020", "40.44.1036"},  // ConnectX-8
});

constexpr PcieLink made_up_link{2.5, 1};
constexpr double copy_efficiency = 0.95;
constexpr Gbps c2c_copy_rate{1600};

// Each position has 12 buses: its root port, the switch's two levels, the GPU and the adapter, then what Grace adds.
enum BusOffset { root_bus, upstream_bus, downstream_bus, gpu_bus, adapter_bus, management_bus, data_direct_bus };

PciAddress address_at(int position, BusOffset offset, int device = 0) {
  return {.bus = static_cast<std::uint8_t>(0x10 + 12 * position + offset), .device = static_cast<std::uint8_t>(device)};
}

PciAddress bridge_above(const Fabric& fabric, PortId id, Hop hop) {
  const int first = fabric.position_of(fabric.pcie_switch_of(id));
  if (hop == Hop::uplink) {
    return address_at(first, root_bus, 1);
  }
  return address_at(first, downstream_bus, 2 * (fabric.position_of(id) - first) + (hop == Hop::adapter ? 1 : 0));
}

std::vector<PcieHop> path_from(const Fabric& fabric, PortId id, Hop device) {
  if (fabric.scenario().virtual_machines) {
    return {{pci_of(fabric, id, device), std::nullopt, made_up_link, fabric.device_link(id), std::nullopt}};
  }
  const auto describe = [&](Hop hop) {
    PcieLink current = fabric.trained_link(id, hop);
    if (hop == Hop::gpu && fabric.port(id).gpu_idle) {
      current.gigatransfers_per_s = 2.5;
    }
    return PcieHop{pci_of(fabric, id, hop), bridge_above(fabric, id, hop), current, fabric.device_link(id),
                   fabric.slot_link(id, hop)};
  };
  const auto to_grace = device == Hop::gpu ? management_hop(fabric, id) : std::nullopt;
  return {describe(device), to_grace.value_or(describe(Hop::uplink))};
}

std::string subnet_of(const Fabric& fabric, PortId id) {
  const Scenario& scenario = fabric.scenario();
  if (scenario.link_layer == LinkLayer::ethernet) {
    return scenario.subnet_per_rail ? fmt::format("10.{}.0.0/16", fabric.rail_of(id)) : "10.0.0.0/8";
  }
  return fmt::format("fe80:0000:0000:{:04x}", scenario.subnet_per_rail ? fabric.rail_of(id) + 1 : 0);
}

PortInventory adapter_of(const Host& host, const Port& port) {
  const AdapterModel& model = *std::ranges::find_if(
      adapter_models, [&](const AdapterModel& each) { return port.adapter_rate.value <= each.up_to_gbps; });
  return {.family = DriverFamily::mlx5,
          .model = model.board_id,
          .firmware = port.other_firmware ? model.other_firmware : model.firmware,
          .driver_version = host.other_driver ? "23.10-3.2.2" : "24.10-1.1.4",
          .state = port.down ? PortState::down : PortState::active,
          .physical_state = port.down ? "Polling" : "LinkUp",
          .rate = port.down ? Gbps{10} : port.rate,  // the kernel shows 4X SDR without a link
          .mtu_bytes = mtu_bytes};
}

PortInventory rail_port(const Fabric& fabric, PortId id) {
  const Port& truth = fabric.port(id);
  const Host& host = fabric.host(fabric.node_of(id));
  const int position = fabric.position_of(id);
  PortInventory port = adapter_of(host, truth);
  port.device = device_name(position);
  port.guid = guid_of(id);
  port.link_layer = fabric.scenario().link_layer;
  port.gids = gids_of(fabric, id);
  port.gid_index = choose_gid_index(port.link_layer, port.gids, host.nccl_settings);
  port.pkeys = pkeys_of(truth);
  port.netdev = fmt::format("{}{}", port.link_layer == LinkLayer::ethernet ? "eth" : "ib", position);
  port.pci = pci_of(fabric, id, Hop::adapter);
  port.numa_node = fabric.socket_of(position);
  port.pcie_path = path_from(fabric, id, Hop::adapter);
  if (fabric.scenario().machine == MachineType::gb300) {
    port.data_direct_pci = address_at(position, data_direct_bus);
  }
  if (const auto to_grace = management_hop(fabric, id)) {
    const PcieLink link = fabric.device_link(id);
    port.data_direct_path = {{*port.data_direct_pci, address_at(position, management_bus, 1), link, link, link},
                             *to_grace};
  }
  if (!truth.down) {
    port.lid = lid_of(fabric, id);
    port.subnet = subnet_of(fabric, id);
    if (truth.has_counters && truth.port_counters_readable) {
      port.background_traffic = truth.rate * truth.busy_share;
    }
  }
  return port;
}

PortInventory storage_port(const Fabric& fabric, int node, int number) {
  PortInventory port = adapter_of(fabric.host(node), {.adapter_rate = {100}, .rate = {100}});
  port.device = device_name(std::max(10, fabric.scenario().rails) + number);
  port.use = PortUse::storage_or_management;
  port.use_reason = "no GPU is nearest to it";
  port.guid =
      guid_of(fabric.port_count()) + static_cast<std::uint64_t>(node * fabric.scenario().storage_ports + number);
  port.link_layer = LinkLayer::ethernet;
  port.subnet = "172.16.0.0/12";
  port.pci = PciAddress{.bus = static_cast<std::uint8_t>(0xe0 + number)};
  port.numa_node = 1;
  return port;
}

void describe_access(GpuInventory& gpu, const Fabric& fabric, PortId id, MemoryChoice memory) {
  if (memory == MemoryChoice::host) {
    gpu.access_reason = "host memory was asked for";
    return;
  }
  gpu.access = GpuAccess::dmabuf;
  if (!fabric.host(fabric.node_of(id)).gpudirect) {
    gpu.access = GpuAccess::unavailable;
    gpu.access_reason = "dma-buf: the GPU driver cannot export it; peermem: nvidia_peermem is not loaded";
    if (gpu.on_c2c) {
      gpu.access_reason = "dma-buf: the GPU driver cannot export it; peermem is no substitute under Data Direct";
    }
  }
  if (gpu.on_c2c) {  // a copy takes NVLink-C2C, which no fault of the simulator touches
    gpu.copy_to_gpu = gpu.copy_from_gpu = c2c_copy_rate;
    return;
  }
  const Gbps slot = pcie_payload_rate(fabric.trained_link(id, Hop::gpu)) * fabric.port(id).gpu_slot_share;
  const Gbps copy = std::min(slot, pcie_payload_rate(fabric.trained_link(id, Hop::uplink))) * copy_efficiency;
  Dice dice(fabric.scenario().seed, Draw::gpu_copy, id);
  const Port& port = fabric.port(id);
  gpu.copy_to_gpu = copy * port.receiving.gpu_share * std::max(0.01, 1 + fabric.scenario().noise * dice.gaussian());
  gpu.copy_from_gpu = copy * port.sending.gpu_share * std::max(0.01, 1 + fabric.scenario().noise * dice.gaussian());
}

/// `positions` are those of the node's adapters, by PortIndex.
GpuInventory gpu_beside(const Fabric& fabric, PortId id, const std::vector<int>& positions, MemoryChoice memory) {
  const int position = fabric.position_of(id);
  const double speed = fabric.device_link(id).gigatransfers_per_s;
  const bool on_grace = fabric.scenario().machine == MachineType::gb300;
  GpuInventory gpu{.pci = pci_of(fabric, id, Hop::gpu),
                   .model = on_grace     ? "10de:31c2"
                            : speed > 32 ? "10de:3182"
                            : speed > 16 ? "10de:2330"
                                         : "10de:20b2",
                   .numa_node = fabric.socket_of(position),
                   .on_c2c = on_grace,
                   .pcie_path = path_from(fabric, id, Hop::gpu)};
  const auto nearest = std::ranges::min_element(
      positions, {}, [&](int other) { return std::pair{fabric.distance(position, other), other != position}; });
  if (nearest != positions.end()) {
    gpu.port = static_cast<PortIndex>(nearest - positions.begin());
    gpu.distance = fabric.distance(position, *nearest);
  }
  if (fabric.scenario().root && !fabric.scenario().virtual_machines) {
    gpu.acs = AcsState::direct;
    if (fabric.port(id).acs_redirect) {
      gpu.acs = on_grace ? AcsState::wrong_for_data_direct : AcsState::redirect;
      gpu.redirecting_bridges = {bridge_above(fabric, id, Hop::adapter)};
    }
  }
  describe_access(gpu, fabric, id, memory);
  return gpu;
}

std::vector<SharedLimit> shared_uplinks(const Fabric& fabric, int node, const std::vector<int>& positions) {
  std::vector<SharedLimit> limits;
  for (std::size_t index = 1; index < positions.size(); ++index) {
    const PortId first = fabric.id_of(node, positions[index - 1]);
    const PortId second = fabric.id_of(node, positions[index]);
    const bool is_gen5_cpu = fabric.scenario().machine != MachineType::h100;
    const Gbps capacity =
        pcie_payload_rate(is_gen5_cpu ? fabric.slot_link(first, Hop::uplink) : fabric.device_link(first));
    if (fabric.pcie_switch_of(second) == first && fabric.port(first).rate + fabric.port(second).rate > capacity) {
      limits.push_back({"PCIe link above " + to_text(pci_of(fabric, first, Hop::uplink)),
                        capacity,
                        {static_cast<PortIndex>(index - 1), static_cast<PortIndex>(index)},
                        true});
    }
  }
  return limits;
}

void deselect_ports(NodeInventory& inventory, const std::string& hca_filter) {
  const HcaFilter filter(hca_filter);
  for (PortInventory& port : inventory.ports) {
    if (port.use == PortUse::rail && !filter.selects(port.device, port.number)) {
      port.use = PortUse::not_selected;
      port.use_reason = "not selected by --hca";
    }
  }
}

}  // namespace

NodeInventory inventory_of(const Fabric& fabric, int node, const ProbeSettings& settings) {
  const Scenario& scenario = fabric.scenario();
  const Host& host = fabric.host(node);
  NodeInventory inventory{.host = host_name(node),
                          .kernel = host.other_kernel ? "5.15.0-119-generic" : "6.8.0-51-generic",
                          .boot_id = boot_id_of(node),
                          .gpu_driver_version = scenario.gpus ? "570.86.15" : "",
                          .virtual_machine = scenario.virtual_machines,
                          .iommu = scenario.virtual_machines                ? IommuMode::off
                                   : scenario.machine == MachineType::gb300 ? IommuMode::translating
                                                                            : IommuMode::passthrough,
                          .nccl_settings = host.nccl_settings,
                          .memlock_limit_bytes = host.memlock_limit_bytes,
                          .buffers_shrunk = buffers_shrunk(fabric, node)};
  std::vector<int> positions;
  inventory.ports.reserve(scenario.rails + scenario.storage_ports);
  for (int position = 0; position < scenario.rails; ++position) {
    if (const PortId id = fabric.id_of(node, position); !fabric.port(id).missing) {
      positions.push_back(position);
      inventory.ports.push_back(rail_port(fabric, id));
    }
  }
  for (int number = 0; number < scenario.storage_ports; ++number) {
    inventory.ports.push_back(storage_port(fabric, node, number));
  }
  if (!settings.discovery.hca_filter.empty()) {
    deselect_ports(inventory, settings.discovery.hca_filter);
  }
  if (scenario.gpus) {
    inventory.gpus.reserve(scenario.rails);
    for (int position = 0; position < scenario.rails; ++position) {
      inventory.gpus.push_back(gpu_beside(fabric, fabric.id_of(node, position), positions, settings.memory));
    }
  }
  if (scenario.shared_pcie_uplink && !scenario.virtual_machines) {
    inventory.shared_limits = shared_uplinks(fabric, node, positions);
  }
  return inventory;
}

std::vector<GidEntry> gids_of(const Fabric& fabric, PortId id) {
  const Scenario& scenario = fabric.scenario();
  Gid local{0xfe, 0x80};
  for (int byte = 0; byte < 8; ++byte) {
    local[15 - byte] = static_cast<std::uint8_t>(guid_of(id) >> (8 * byte));
  }
  if (scenario.link_layer == LinkLayer::infiniband) {
    local[7] =
        static_cast<std::uint8_t>(scenario.subnet_per_rail && !fabric.port(id).down ? fabric.rail_of(id) + 1 : 0);
    return {{0, local, GidType::infiniband}};
  }
  const int host_part = fabric.node_of(id) + 1;
  Gid routable{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff, 10};
  routable[13] = static_cast<std::uint8_t>(fabric.rail_of(id));
  routable[14] = static_cast<std::uint8_t>(host_part >> 8);
  routable[15] = static_cast<std::uint8_t>(host_part);
  const int index = fabric.port(id).routable_gid_index;
  return {{0, local, GidType::roce_v1},
          {1, local, GidType::roce_v2},
          {index - 1, routable, GidType::roce_v1},
          {index, routable, GidType::roce_v2}};
}

std::vector<PkeyEntry> pkeys_of(const Port& port) {
  if (port.pkey_index == 0) {
    return {{0, port.pkey}};
  }
  constexpr std::uint16_t limited_default = 0x7fff;
  return {{0, limited_default}, {port.pkey_index, port.pkey}};
}

std::uint32_t lid_of(const Fabric& fabric, PortId id) {
  constexpr PortId unicast_lids = 0xbfff;
  return fabric.scenario().link_layer == LinkLayer::infiniband ? id % unicast_lids + 1 : 0;
}

std::string boot_id_of(int node) {
  return fmt::format("51b0071d-0000-4000-8000-{:012x}", node);
}

PciAddress pci_of(const Fabric& fabric, PortId id, Hop hop) {
  if (hop == Hop::uplink) {
    return address_at(fabric.position_of(fabric.pcie_switch_of(id)), upstream_bus);
  }
  return address_at(fabric.position_of(id), hop == Hop::gpu ? gpu_bus : adapter_bus);
}

std::optional<PcieHop> management_hop(const Fabric& fabric, PortId id) {
  if (fabric.scenario().machine != MachineType::gb300 || fabric.scenario().virtual_machines) {
    return std::nullopt;
  }
  constexpr PcieLink one_lane{16, 1};
  const int position = fabric.position_of(id);
  return PcieHop{address_at(position, management_bus), address_at(position, root_bus, 2), one_lane,
                 fabric.device_link(id), PcieLink{32, 16}};
}

bool buffers_shrunk(const Fabric& fabric, int node) {
  const auto limit = fabric.host(node).memlock_limit_bytes;
  return limit && *limit < 16 * mebibyte * static_cast<std::uint64_t>(fabric.scenario().rails);
}

FabricMap map_of(const Fabric& fabric) {
  const Scenario& scenario = fabric.scenario();
  FabricMap map;
  for (PortId id = 0; scenario.fabric_map && id < fabric.port_count(); ++id) {
    if (fabric.port(id).cabled) {
      map.cables.push_back({guid_of(id),
                            {leaf_name(fabric.rail_of(id), fabric.leaf_in_rail(id)),
                             first_host_port + fabric.seat_of(id) % scenario.nodes_per_leaf}});
    }
  }
  constexpr std::size_t most_listed_switch_links = 1 << 20;
  if (scenario.fabric_map && fabric.wiring().cable_count() <= most_listed_switch_links) {
    map.switch_links = fabric.wiring().links();
  }
  return map;
}

}  // namespace fabric_probe::sim
