#include "diagnosis/ethernet/port_loads.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// The probe's own flows are the best witness: the counters show where they went, whatever decided that.
std::optional<Priority> counted_priority(const PortLoad& port) {
  const auto busiest = largest_count(port.changes, EthernetEvent::packets_sent).priority;
  const bool carried_the_load =
      busiest && port.sent.packets > 0 &&
      2 * count_on(port.changes, EthernetEvent::packets_sent, priority_bit(*busiest)) >= port.sent.packets;
  return carried_the_load ? busiest : std::nullopt;
}

/// As mlx5 chooses it, the one driver whose trust mode is known. Outside a job, an unset variable says nothing.
std::optional<Priority> priority_by_settings(const QosSettings& settings, const NodeInventory& node, bool in_a_job) {
  const auto traffic_class = settings.forced_traffic_class ? settings.forced_traffic_class : job_traffic_class(node);
  const auto service_level = job_service_level(node);
  if (settings.trust == Trust::pcp && (service_level || in_a_job)) {
    return static_cast<Priority>(service_level.value_or(0) & highest_priority);
  }
  const std::size_t dscp = traffic_class.value_or(0) >> 2;
  if (settings.trust == Trust::dscp && (traffic_class || in_a_job) && dscp < settings.dscp_priorities.size()) {
    const int priority = settings.dscp_priorities[dscp] - '0';
    return priority >= 0 && priority <= highest_priority ? std::optional(static_cast<Priority>(priority))
                                                         : std::nullopt;
  }
  return std::nullopt;
}

void take_reading(const FlowControlReading& reading, PortLoad& port) {
  if (port.reading != nullptr && !port.reading->interfaces.empty()) {
    if (auto changes = count_changes(*port.reading, reading); changes && reading.taken > port.reading->taken) {
      port.changes = std::move(*changes);
      port.watched = reading.taken - port.reading->taken;
    }
    return;
  }
  port.reading = &reading;
  for (const InterfaceReading& interface : reading.interfaces) {
    if (interface.settings.pfc) {
      port.pfc = static_cast<PrioritySet>(port.pfc.value_or(UINT8_MAX) & *interface.settings.pfc);
    }
  }
}

PortLoads read_ports_of(const RunRecord& record) {
  const auto has_reading = [](const TakenSnapshot& taken) {
    return std::ranges::any_of(taken.snapshot.ports, [](const PortSnapshot& port) { return !!port.flow_control; });
  };
  if (std::ranges::none_of(record.snapshots, has_reading)) {
    return {};
  }
  std::vector<std::vector<LinkIndex>> links_of(record.nodes.size());
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    links_of[record.links[link].node].push_back(link);
  }
  PortLoads ports(record.links.size());
  for (const TakenSnapshot& taken : record.snapshots) {
    for (const LinkIndex link : links_of[taken.node]) {
      const auto port = std::ranges::find(taken.snapshot.ports, record.links[link].port, &PortSnapshot::port);
      if (port != taken.snapshot.ports.end() && port->flow_control && port->state == PortState::active) {
        take_reading(*port->flow_control, ports[link]);
      }
    }
  }
  return ports;
}

template <typename Visit>
void for_flows_over_cables(const RunRecord& record, const Visit& visit) {
  for (const FlowSample& flow : record.flows) {
    if (flow.plan.sender.link != flow.plan.receiver.link) {
      visit(flow);
    }
  }
  for (const SpecialFlow& flow : record.special_flows) {
    visit(flow.sample);
  }
}

std::string describe_pauses(std::span<const EthernetCount> changes, EthernetEvent frames_event,
                            EthernetEvent time_event, std::string_view subject) {
  const EthernetCount frames = largest_count(changes, frames_event);
  const EthernetCount time = largest_count(changes, time_event);
  if (frames.count == 0 && time.count == 0) {
    return "";
  }
  const auto priority = time.count > 0 ? time.priority : frames.priority;
  return fmt::format("{}{}{}{}", subject,
                     time.count > 0 ? fmt::format(" for {:.1f} ms", static_cast<double>(time.count) / 1000) : "",
                     priority ? " on " + name_priorities(priority_bit(*priority)) : "",
                     frames.count > 0 ? fmt::format(" ({})", count_of(frames.count, "pause frame")) : "");
}

}  // namespace

PortLoads port_loads_of(const RunRecord& record) {
  PortLoads ports = read_ports_of(record);
  if (ports.empty()) {
    return ports;
  }
  for_flows_over_cables(record, [&](const FlowSample& flow) {
    for (CarriedLoad* load : {&ports[flow.plan.sender.link].sent, &ports[flow.plan.receiver.link].received}) {
      load->packets += flow.measured.packets;
      load->lost_packets += gaps_reported_to(flow);
      load->active += flow.measured.active;
    }
    if (record.port_of(flow.plan.sender.link).rate > record.port_of(flow.plan.receiver.link).rate) {
      ports[flow.plan.receiver.link].lost_from_faster_senders += gaps_reported_to(flow);
    }
  });
  for (LinkIndex link = 0; link < ports.size(); ++link) {
    PortLoad& port = ports[link];
    port.job_priority = counted_priority(port);
    port.is_priority_counted = port.job_priority.has_value();
    if (!port.job_priority && port.settings() != nullptr) {
      port.job_priority = priority_by_settings(*port.settings(), record.node_of(link), !record.flows.empty());
    }
  }
  for_flows_over_cables(record, [&](const FlowSample& flow) {
    if (ports[flow.plan.sender.link].sends_lossless().value_or(false)) {
      ports[flow.plan.receiver.link].packets_from_lossless_senders += flow.measured.packets;
    }
  });
  return ports;
}

bool is_lossy_by_design(const PortLoads& ports) {
  const auto known = std::ranges::count_if(ports, [](const PortLoad& port) { return port.pfc.has_value(); });
  return 2 * std::ranges::count_if(ports, [](const PortLoad& port) { return port.pfc == 0; }) > known;
}

std::uint64_t gaps_reported_to(const FlowSample& flow) {
  return flow.sender_counters ? counter_total(*flow.sender_counters, CounterKind::sequence_error, CounterSide::sender)
                              : 0;
}

bool met_damage(const FlowSample& flow) {
  const auto rose = [](const std::optional<CounterSet>& changes) {
    return changes && counter_total(*changes, CounterKind::physical_error) > 0;
  };
  return rose(flow.sender_counters) || rose(flow.receiver_counters);
}

std::string describe_pauses_and_discards(std::span<const EthernetCount> changes) {
  const EthernetCount on_a_priority = largest_count(changes, EthernetEvent::discards, UINT8_MAX);
  const EthernetCount discards =
      on_a_priority.count > 0 ? on_a_priority : largest_count(changes, EthernetEvent::discards);
  std::vector<std::string> parts{
      describe_pauses(changes, EthernetEvent::pause_frames_sent, EthernetEvent::pause_us_sent, "it paused the switch"),
      describe_pauses(changes, EthernetEvent::pause_frames_received, EthernetEvent::pause_us_received,
                      "the switch paused it"),
      discards.count == 0
          ? ""
          : fmt::format("it discarded {}{} for lack of buffers", count_of(discards.count, "packet"),
                        discards.priority ? " on " + name_priorities(priority_bit(*discards.priority)) : "")};
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace fabric_probe
