#include "probes/switches/subnet_discovery.hpp"

#include <infiniband/ibnetdisc.h>

#include <algorithm>
#include <cstring>
#include <future>
#include <memory>
#include <thread>

#include "probes/far_end/management_port.hpp"

namespace fabric_probe {
namespace {

// Of PortInfo.
constexpr std::uint32_t has_extended_speeds = 1U << 14;
constexpr std::uint32_t has_second_capability_mask = 1U << 15;
constexpr std::uint32_t has_second_extended_speeds = 1U << 11;  // in that second mask
constexpr std::uint32_t extended_speeds_disabled = 30;
constexpr std::uint32_t physical_state_disabled = 3;
constexpr std::size_t second_extended_speeds_byte = 56;  // libibmad has fields for it only in newer releases

std::uint32_t port_info_field(ibnd_port_t& port, MAD_FIELDS field) {
  return mad_get_field(port.info, 0, field);
}

struct PortSpeeds {
  SpeedMasks active;
  SpeedMasks offered;
};

/// A switch states its abilities on port 0.
PortSpeeds speeds_of(ibnd_port_t& port) {
  ibnd_port_t* const abilities = port.node->type == IB_NODE_SWITCH ? port.node->ports[0] : &port;
  const std::uint32_t mask = abilities == nullptr ? 0 : port_info_field(*abilities, IB_PORT_CAPMASK_F);
  PortSpeeds speeds{
      {port_info_field(port, IB_PORT_LINK_SPEED_ACTIVE_F)},
      {port_info_field(port, IB_PORT_LINK_SPEED_SUPPORTED_F) & port_info_field(port, IB_PORT_LINK_SPEED_ENABLED_F)}};
  if ((mask & has_extended_speeds) != 0) {
    const std::uint32_t enabled = port_info_field(port, IB_PORT_LINK_SPEED_EXT_ENABLED_F);
    speeds.active.extended = port_info_field(port, IB_PORT_LINK_SPEED_EXT_ACTIVE_F);
    speeds.offered.extended =
        enabled == extended_speeds_disabled ? 0 : enabled & port_info_field(port, IB_PORT_LINK_SPEED_EXT_SUPPORTED_F);
  }
  if ((mask & has_second_capability_mask) != 0 &&
      (port_info_field(*abilities, IB_PORT_CAPMASK2_F) & has_second_extended_speeds) != 0) {
    const unsigned bits = port.info[second_extended_speeds_byte];
    speeds.active.xdr = (bits >> 5 & 3U) != 0;
    speeds.offered.xdr = (bits >> 3 & bits & 3U) != 0;
  }
  return speeds;
}

std::uint32_t offered_widths(ibnd_port_t& port) {
  return port_info_field(port, IB_PORT_LINK_WIDTH_SUPPORTED_F) & port_info_field(port, IB_PORT_LINK_WIDTH_ENABLED_F);
}

std::string description_of_node(const ibnd_node_t& node) {
  return {node.nodedesc, strnlen(node.nodedesc, IB_SMP_DATA_SIZE)};
}

SweptPort swept_port_of(ibnd_port_t& port) {
  const std::uint32_t state = port_info_field(port, IB_PORT_STATE_F);
  SweptPort swept{.number = port.portnum,
                  .state = infiniband_port_state(state),
                  .disabled = port_info_field(port, IB_PORT_PHYS_STATE_F) == physical_state_disabled};
  if (swept.state <= PortState::down) {
    return swept;  // its other fields mean nothing
  }
  const PortSpeeds speeds = speeds_of(port);
  swept.lanes = infiniband_lanes(port_info_field(port, IB_PORT_LINK_WIDTH_ACTIVE_F));
  swept.rate = rate_of_lanes(swept.lanes, speeds.active.fastest_lane());
  if (ibnd_port_t* const far_end = port.remoteport; far_end != nullptr) {
    const bool is_switch = far_end->node->type == IB_NODE_SWITCH;
    swept.peer = {is_switch ? NodeKind::network_switch : NodeKind::adapter,
                  is_switch ? far_end->node->guid : far_end->guid,
                  {description_of_node(*far_end->node), far_end->portnum}};
    swept.possible_rate = rate_of_lanes(infiniband_lanes(offered_widths(port) & offered_widths(*far_end)),
                                        speeds.offered.shared_with(speeds_of(*far_end).offered).fastest_lane());
  }
  return swept;
}

Subnet subnet_of_fabric(const ibnd_fabric_t& fabric) {
  Subnet subnet{.queries = fabric.total_mads_used};
  for (const ibnd_node_t* node = fabric.nodes; node != nullptr; node = node->next) {
    SweptNode swept{NodeKind::network_switch, node->guid, description_of_node(*node)};
    for (int number = 1; number <= node->numports; ++number) {
      ibnd_port_t* const port = node->ports[number];
      if (port != nullptr && node->type == IB_NODE_SWITCH) {
        swept.ports.push_back(swept_port_of(*port));
      } else if (port != nullptr) {
        subnet.adapter_lids.emplace(port->guid, port->base_lid);
      }
    }
    if (node->type == IB_NODE_SWITCH) {
      const ib_dr_path_t& path = node->path_portid.drpath;
      subnet.addresses[node->guid] = {node->smalid, {path.p + 1, path.p + 1 + path.cnt}};
      subnet.switches.push_back(std::move(swept));
    }
  }
  std::ranges::sort(subnet.switches, {}, &SweptNode::guid);  // so that two sweeps cut short read the same ports
  return subnet;
}

Subnet walk_subnet(std::string device, int port_number) {
  ibnd_config_t config{.max_smps = 2,
                       .timeout_ms = static_cast<unsigned>(datagram_timeout.count()),
                       .retries = datagram_attempts - 1,
                       .mkey = management_key()};
  const std::unique_ptr<ibnd_fabric_t, decltype(&ibnd_destroy_fabric)> fabric(
      ibnd_discover_fabric(device.data(), port_number, nullptr, &config), ibnd_destroy_fabric);
  if (!fabric) {
    throw ManagementError("the subnet could not be discovered; a management key or a virtual function prevents that");
  }
  return subnet_of_fabric(*fabric);
}

}  // namespace

Subnet discover_subnet(const PortInventory& port, std::chrono::steady_clock::time_point deadline) {
  // The library takes no deadline and cannot be interrupted, so a walk that is late is left to end by itself.
  std::packaged_task walk([device = port.device, number = port.number] { return walk_subnet(device, number); });
  std::future<Subnet> subnet = walk.get_future();
  std::thread walker(std::move(walk));
  if (subnet.wait_until(deadline) != std::future_status::ready) {
    walker.detach();
    throw ManagementError("the subnet was not discovered in time; allow more with --deadline");
  }
  walker.join();
  return subnet.get();
}

}  // namespace fabric_probe
