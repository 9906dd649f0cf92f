#include "probes/ethernet/flow_control_reader.hpp"

#include <algorithm>
#include <future>
#include <thread>

#include "support/text.hpp"
#include "topology/sysfs.hpp"

namespace fabric_probe {
namespace {

struct StatisticName {
  std::string_view pattern;  // '#' stands for the priority
  EthernetEvent event;
};

constexpr auto statistic_names = std::to_array<StatisticName>({
    // mlx5
    {"tx_prio#_packets", EthernetEvent::packets_sent},
    {"rx_prio#_packets", EthernetEvent::packets_received},
    {"tx_prio#_pause", EthernetEvent::pause_frames_sent},
    {"rx_prio#_pause", EthernetEvent::pause_frames_received},
    {"tx_prio#_pause_duration", EthernetEvent::pause_us_sent},
    {"rx_prio#_pause_duration", EthernetEvent::pause_us_received},
    {"tx_global_pause", EthernetEvent::pause_frames_sent},
    {"rx_global_pause", EthernetEvent::pause_frames_received},
    {"tx_global_pause_duration", EthernetEvent::pause_us_sent},
    {"rx_global_pause_duration", EthernetEvent::pause_us_received},
    {"rx_prio#_discards", EthernetEvent::discards},
    {"rx_discards_phy", EthernetEvent::discards},
    {"rx_crc_errors_phy", EthernetEvent::damaged_frames},
    {"tx_pause_storm_warning_events", EthernetEvent::stall_warnings},
    {"tx_pause_storm_error_events", EthernetEvent::stall_errors},
    // bnxt_en
    {"tx_packets_pri#", EthernetEvent::packets_sent},
    {"rx_packets_pri#", EthernetEvent::packets_received},
    {"tx_pfc_ena_frames_pri#", EthernetEvent::pause_frames_sent},
    {"rx_pfc_ena_frames_pri#", EthernetEvent::pause_frames_received},
    {"pfc_pri#_tx_duration_us", EthernetEvent::pause_us_sent},
    {"pfc_pri#_rx_duration_us", EthernetEvent::pause_us_received},
    {"tx_pause_frames", EthernetEvent::pause_frames_sent},
    {"rx_pause_frames", EthernetEvent::pause_frames_received},
    {"rx_stat_discard", EthernetEvent::discards},
    {"rx_fcs_err_frames", EthernetEvent::damaged_frames},
    // ionic
    {"frames_tx_pri_#", EthernetEvent::packets_sent},
    {"frames_rx_pri_#", EthernetEvent::packets_received},
    {"frames_tx_pripause", EthernetEvent::pause_frames_sent},
    {"frames_rx_pripause", EthernetEvent::pause_frames_received},
    {"tx_pripause_#_1us_count", EthernetEvent::pause_us_sent},
    {"rx_pripause_#_1us_count", EthernetEvent::pause_us_received},
    {"frames_rx_bad_fcs", EthernetEvent::damaged_frames},
    // ice
    {"tx_priority_#_xoff.nic", EthernetEvent::pause_frames_sent},
    {"rx_priority_#_xoff.nic", EthernetEvent::pause_frames_received},
    {"link_xoff_tx.nic", EthernetEvent::pause_frames_sent},
    {"link_xoff_rx.nic", EthernetEvent::pause_frames_received},
    {"rx_dropped.nic", EthernetEvent::discards},
    {"rx_crc_errors.nic", EthernetEvent::damaged_frames},
});

struct PhysicalInterface {
  std::string name;
  PciAddress pci;
};

/// `port.netdev` may be a VLAN or a pod's interface, which has no counters of the wire.
std::vector<PhysicalInterface> physical_interfaces_of(const PortInventory& port, const std::filesystem::path& root) {
  std::vector<PhysicalInterface> interfaces;
  for (const BondMember& member : port.bond_members) {
    interfaces.push_back({member.netdev, member.pci});
  }
  if (interfaces.empty() && port.pci) {
    const std::vector<std::string> own = sysfs::names(root / "bus/pci/devices" / to_text(*port.pci) / "net");
    if (own.size() == 1 || std::ranges::count(own, port.netdev) > 0) {
      interfaces.push_back({own.size() == 1 ? own.front() : port.netdev, *port.pci});
    }
  }
  return interfaces;
}

/// Only NVIDIA's own driver has these files.
std::optional<PrioritySet> ecn_priorities(const std::filesystem::path& folder) {
  std::optional<PrioritySet> enabled;
  for (Priority priority = 0; priority <= highest_priority; ++priority) {
    if (const auto value = sysfs::number(folder / "enable" / std::to_string(priority))) {
      enabled = static_cast<PrioritySet>(enabled.value_or(0) | (*value != 0 ? priority_bit(priority) : 0));
    }
  }
  return enabled;
}

std::optional<std::uint8_t> forced_traffic_class_of(const PortInventory& port, const std::filesystem::path& root) {
  constexpr std::string_view label = "Global tclass=";
  const std::string text =
      sysfs::text(root / "class/infiniband" / port.device / "tc" / std::to_string(port.number) / "traffic_class");
  const std::string_view line = split(text, '\n').front();
  const auto value = line.starts_with(label) ? parse_unsigned(line.substr(label.size())) : std::nullopt;
  return value && *value <= UINT8_MAX ? std::optional(static_cast<std::uint8_t>(*value)) : std::nullopt;
}

InterfaceReading read_interface(const PortInventory& port, const PhysicalInterface& interface,
                                const std::filesystem::path& root, const InterfaceQuery& query) {
  const InterfaceAnswer answer = query(interface.name, interface.pci);
  const std::filesystem::path ecn = root / "class/net" / interface.name / "ecn";
  QosSettings settings{.ecn_notifies = ecn_priorities(ecn / "roce_np"),
                       .ecn_reacts = ecn_priorities(ecn / "roce_rp"),
                       .forced_traffic_class = forced_traffic_class_of(port, root)};
  if (answer.dcb) {
    settings.pfc = answer.dcb->pfc;
    settings.dscp_priorities = answer.dcb->dscp_priorities;
    // mlx5 trusts DSCP exactly while it has such entries. Other drivers keep the mode in their firmware.
    if (port.family == DriverFamily::mlx5) {
      settings.trust = settings.dscp_priorities.empty() ? Trust::pcp : Trust::dscp;
    }
  }
  return {interface.name, std::move(settings), ethernet_counts_in(answer.statistics)};
}

FlowControlReading read_interfaces(const PortInventory& port, const std::filesystem::path& root,
                                   const InterfaceQuery& query) {
  FlowControlReading reading;
  try {
    for (const PhysicalInterface& interface : physical_interfaces_of(port, root)) {
      reading.interfaces.push_back(read_interface(port, interface, root, query));
    }
  } catch (const std::exception& error) {
    return {.unread_reason = std::string("the port's network interface cannot be asked: ") + error.what()};
  }
  reading.taken = std::chrono::steady_clock::now().time_since_epoch();
  reading.unread_reason = reading.interfaces.empty() ? "the port has no network interface here" : "";
  return reading;
}

}  // namespace

std::vector<EthernetCount> ethernet_counts_in(std::span<const Statistic> statistics) {
  const auto fits = [](char wanted, char found) {
    return wanted == '#' ? found >= '0' && found <= '7' : wanted == found;
  };
  std::vector<EthernetCount> counts;
  for (const Statistic& statistic : statistics) {
    if (statistic.count == 0 || statistic.count == UINT64_MAX) {  // all ones is a driver's way to say that it has none
      continue;
    }
    const auto known = std::ranges::find_if(statistic_names, [&](const StatisticName& name) {
      return std::ranges::equal(name.pattern, statistic.name, fits);
    });
    if (known != statistic_names.end()) {
      EthernetCount& count = counts.emplace_back(EthernetCount{.event = known->event, .count = statistic.count});
      if (const std::size_t digit = known->pattern.find('#'); digit != std::string_view::npos) {
        count.priority = static_cast<Priority>(statistic.name[digit] - '0');
      }
    }
  }
  return counts;
}

std::shared_ptr<const FlowControlReading> read_flow_control(const PortInventory& port,
                                                            const std::filesystem::path& sysfs_root,
                                                            const InterfaceQuery& query, Seconds time_limit) {
  if (port.link_layer != LinkLayer::ethernet || port.software || !query) {
    return nullptr;
  }
  // A call into a stuck driver cannot be cancelled, so its thread may be left behind.
  std::packaged_task<FlowControlReading()> task([=] { return read_interfaces(port, sysfs_root, query); });
  std::future<FlowControlReading> reading = task.get_future();
  std::thread(std::move(task)).detach();
  return std::make_shared<const FlowControlReading>(
      reading.wait_for(time_limit) == std::future_status::ready
          ? reading.get()
          : FlowControlReading{.unread_reason = "the driver did not answer in time"});
}

}  // namespace fabric_probe
