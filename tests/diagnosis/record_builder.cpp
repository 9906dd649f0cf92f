#include "tests/diagnosis/record_builder.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include "diagnosis/baselines.hpp"

namespace fabric_probe {
namespace {

constexpr PcieLink built_pcie_link{32, 16};

PciAddress built_address(int rail, int bus_offset, int device = 0) {
  return {0, static_cast<std::uint8_t>(16 * (rail + 1) + bus_offset), static_cast<std::uint8_t>(device), 0};
}

std::vector<PcieHop> built_path(int rail, const PciAddress& endpoint, int switch_port) {
  return {{endpoint, built_address(rail, 2, switch_port), built_pcie_link, built_pcie_link, built_pcie_link},
          {RecordBuilder::uplink_pci(rail), built_address(rail, 0), built_pcie_link, built_pcie_link, built_pcie_link}};
}

NodeInventory built_node(int index, int rails) {
  NodeInventory node{.host = fmt::format("n{}", index),
                     .kernel = "6.8.0",
                     .boot_id = fmt::format("boot-of-n{}", index),
                     .gpu_driver_version = "570.86",
                     .iommu = IommuMode::passthrough};
  for (int rail = 0; rail < rails; ++rail) {
    node.ports.push_back({.device = fmt::format("mlx5_{}", rail),
                          .family = DriverFamily::mlx5,
                          .model = "ConnectX-7",
                          .firmware = "28.40.1000",
                          .driver_version = "24.10",
                          .guid = 0xA000'0000ULL + static_cast<std::uint64_t>(index) * 256 + rail,
                          .link_layer = LinkLayer::infiniband,
                          .state = PortState::active,
                          .physical_state = "LinkUp",
                          .rate = Gbps{400},
                          .mtu_bytes = 4096,
                          .pci = RecordBuilder::adapter_pci(rail),
                          .pcie_path = built_path(rail, RecordBuilder::adapter_pci(rail), 0)});
    node.gpus.push_back({.pci = RecordBuilder::gpu_pci(rail),
                         .model = "H100",
                         .port = static_cast<PortIndex>(rail),
                         .distance = Distance::pix,
                         .pcie_path = built_path(rail, RecordBuilder::gpu_pci(rail), 1),
                         .acs = AcsState::direct,
                         .access = GpuAccess::dmabuf});
  }
  return node;
}

NodeSnapshot built_snapshot(int rails, Moment moment) {
  CounterSet counters;
  for (const char* name : {"link_downed", "symbol_error", "port_xmit_wait", "port_xmit_data"}) {
    counters.push_back({counter_named(DriverFamily::mlx5, CounterGroup::port, name)});
  }
  for (const char* name : {"packet_seq_err", "out_of_sequence", "local_ack_timeout_err"}) {
    counters.push_back({counter_named(DriverFamily::mlx5, CounterGroup::hardware, name)});
  }
  NodeSnapshot snapshot;
  for (int rail = 0; rail < rails; ++rail) {
    snapshot.ports.push_back({static_cast<PortIndex>(rail), PortState::active, Gbps{400}, counters});
    for (const PciAddress& lower :
         {RecordBuilder::adapter_pci(rail), RecordBuilder::uplink_pci(rail), RecordBuilder::gpu_pci(rail)}) {
      snapshot.hops.push_back(
          {lower, moment == Moment::end ? std::optional(built_pcie_link) : std::nullopt, AerCounts{}});
    }
  }
  return snapshot;
}

template <typename Items, typename Test>
auto& built_item(Items& items, Test test) {
  const auto found = std::ranges::find_if(items, test);
  if (found == items.end()) {
    throw std::out_of_range("the built record has no such part");
  }
  return *found;
}

}  // namespace

RecordBuilder::RecordBuilder(int nodes, int rails) {
  record.header.started = std::chrono::sys_days{std::chrono::year{2026} / 3 / 1};
  record.end = RunEnd{Ending::completed, Seconds{8}};
  for (int index = 0; index < nodes; ++index) {
    const auto node_index = static_cast<NodeIndex>(index);
    record.nodes.push_back(built_node(index, rails));
    for (int rail = 0; rail < rails; ++rail) {
      record.links.push_back({node_index, static_cast<PortIndex>(rail), rail, rail});
    }
    for (const Moment moment : {Moment::start, Moment::end}) {
      record.snapshots.push_back({node_index, moment, built_snapshot(rails, moment)});
    }
  }
}

PciAddress RecordBuilder::adapter_pci(int rail) {
  return built_address(rail, 3);
}

PciAddress RecordBuilder::gpu_pci(int rail) {
  return built_address(rail, 4);
}

PciAddress RecordBuilder::uplink_pci(int rail) {
  return built_address(rail, 1);
}

void RecordBuilder::map_leaves(int nodes_per_leaf) {
  for (Link& one : record.links) {
    const auto index = static_cast<int>(one.node);
    one.switch_port = {fmt::format("leaf{}-{}", one.rail, index / nodes_per_leaf), index % nodes_per_leaf + 1};
  }
}

LinkIndex RecordBuilder::link(int node, int rail) const {
  const Link& found = built_item(record.links, [&](const Link& one) {
    return one.node == static_cast<NodeIndex>(node) && one.position_rail == rail;
  });
  return static_cast<LinkIndex>(&found - record.links.data());
}

PortInventory& RecordBuilder::port(int node_index, int rail) {
  return node(node_index).ports.at(record.links[link(node_index, rail)].port);
}

NodeSnapshot& RecordBuilder::snapshot(int node, Moment moment) {
  return built_item(record.snapshots,
                    [&](const TakenSnapshot& taken) {
                      return taken.node == static_cast<NodeIndex>(node) && taken.moment == moment;
                    })
      .snapshot;
}

PortSnapshot& RecordBuilder::port_snapshot(int node, int rail, Moment moment) {
  return snapshot(node, moment).ports.at(record.links[link(node, rail)].port);
}

HopSample& RecordBuilder::hop_sample(int node, const PciAddress& lower, Moment moment) {
  return built_item(snapshot(node, moment).hops, [&](const HopSample& hop) { return hop.lower == lower; });
}

CounterValue& RecordBuilder::counter(int node, int rail, Moment moment, std::string_view name) {
  return built_item(port_snapshot(node, rail, moment).counters,
                    [&](const CounterValue& value) { return value.counter->name == name; });
}

void RecordBuilder::set_state(int node, int rail, PortState state) {
  port(node, rail).state = state;
  port(node, rail).physical_state = state == PortState::down ? "Polling" : "LinkUp";
  for (const Moment moment : {Moment::start, Moment::end}) {
    port_snapshot(node, rail, moment).state = state;
  }
}

void RecordBuilder::set_rate(int node, int rail, double gbps) {
  port(node, rail).rate = Gbps{gbps};
  for (const Moment moment : {Moment::start, Moment::end}) {
    port_snapshot(node, rail, moment).rate = Gbps{gbps};
  }
}

void RecordBuilder::remove_adapter(int node_index, int rail) {
  const LinkIndex gone_link = link(node_index, rail);
  const PortIndex gone = record.links[gone_link].port;
  const auto close_up = [&](PortIndex& index) { index = static_cast<PortIndex>(index > gone ? index - 1 : index); };
  node(node_index).ports.erase(node(node_index).ports.begin() + gone);
  record.links.erase(record.links.begin() + gone_link);
  for (Link& one : record.links) {
    if (one.node == static_cast<NodeIndex>(node_index)) {
      close_up(one.port);
    }
  }
  for (const Moment moment : {Moment::start, Moment::end}) {
    std::vector<PortSnapshot>& ports = snapshot(node_index, moment).ports;
    ports.erase(ports.begin() + gone);
    for (PortSnapshot& one : ports) {
      close_up(one.port);
    }
  }
  for (GpuInventory& one : node(node_index).gpus) {
    if (one.port == gone) {
      one.port = node(node_index).ports.empty() ? std::nullopt : std::optional<PortIndex>(0);
      one.distance = Distance::sys;
    } else if (one.port) {
      close_up(*one.port);
    }
  }
}

void RecordBuilder::clear_node(int node_index) {
  const auto index = static_cast<NodeIndex>(node_index);
  node(node_index) = {.host = node(node_index).host};
  std::erase_if(record.links, [&](const Link& one) { return one.node == index; });
  std::erase_if(record.snapshots, [&](const TakenSnapshot& taken) { return taken.node == index; });
  record.lost_nodes.push_back({index, Seconds{0}, "no answer"});
}

Baseline RecordBuilder::approve() const {
  JudgedRun run{"built", record, {.verdict = Verdict::healthy}};
  for (LinkIndex index = 0; index < record.links.size(); ++index) {
    const Gbps rate = record.port_of(index).rate.value_or(Gbps{}) * 0.97;
    run.result.links.push_back(
        {.tx = rate, .rx = rate, .gpus = {{gpu_pci(record.links[index].position_rail), rate, rate}}});
  }
  return approve_runs({&run, 1}, false, record.header.started);
}

}  // namespace fabric_probe
