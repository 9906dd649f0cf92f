// The QoS settings of like ports, and the priority that they give the job's traffic.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/audits/folding.hpp"
#include "diagnosis/ethernet/each_rule.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// "DSCP 26 to priority 3": only where it departs from the usual eight values for each priority.
std::string describe_dscp_map(const std::string& priorities) {
  constexpr std::size_t values_per_priority = 8;
  std::vector<std::string> departures;
  for (std::size_t dscp = 0; dscp < priorities.size(); ++dscp) {
    if (priorities[dscp] != '-' && static_cast<std::size_t>(priorities[dscp] - '0') != dscp / values_per_priority) {
      departures.push_back(fmt::format("DSCP {} to priority {}", dscp, priorities[dscp]));
    }
  }
  return departures.empty() ? "the default" : list_some(departures, departures.size());
}

std::string on_priorities(std::optional<PrioritySet> priorities) {
  if (!priorities) {
    return "";
  }
  return *priorities == 0 ? "off" : *priorities == UINT8_MAX ? "on" : "on for " + name_priorities(*priorities);
}

struct QosField {
  std::string_view name;
  std::string (*value)(const QosSettings&);  // empty where unknown
};

constexpr auto qos_fields = std::to_array<QosField>({
    {"PFC", [](const QosSettings& port) { return on_priorities(port.pfc); }},
    {"the trust mode", [](const QosSettings& port) { return port.trust ? std::string(name_of(*port.trust)) : ""; }},
    {"the map from DSCP to priority",
     [](const QosSettings& port) {
       return port.dscp_priorities.empty() ? "" : describe_dscp_map(port.dscp_priorities);
     }},
    {"ECN notification", [](const QosSettings& port) { return on_priorities(port.ecn_notifies); }},
    {"ECN reaction", [](const QosSettings& port) { return on_priorities(port.ecn_reacts); }},
    {"the driver's own traffic class",
     [](const QosSettings& port) {
       return port.forced_traffic_class ? std::to_string(*port.forced_traffic_class) : port.pfc ? "unset" : "";
     }},
});

void audit_qos_field(const AuditView& view, const PortLoads& ports, const QosField& field, Audit& audit) {
  // By adapter model, then value. A bond counts once for each member.
  std::map<std::string_view, std::map<std::string, std::vector<LinkIndex>>> tallies;
  for (LinkIndex link = 0; link < ports.size(); ++link) {
    if (ports[link].reading == nullptr) {
      continue;
    }
    for (const InterfaceReading& interface : ports[link].reading->interfaces) {
      if (std::string value = field.value(interface.settings); !value.empty()) {
        tallies[view.record.port_of(link).model][std::move(value)].push_back(link);
      }
    }
  }
  for (auto& [model, tally] : tallies) {
    const auto usual = std::ranges::max_element(tally, {}, [](const auto& entry) { return entry.second.size(); });
    const std::size_t usual_count = usual->second.size();
    for (auto& [value, links] : tally) {
      if (value == usual->first) {
        continue;
      }
      const bool is_tie = links.size() == usual_count;
      links.erase(std::unique(links.begin(), links.end()), links.end());
      std::vector<NodeIndex> nodes;
      std::vector<std::string> ids;
      for (const LinkIndex link : links) {
        note_node(nodes, view.record.links[link].node);
        ids.push_back(view.record.link_id(link));
      }
      Blame blame = blame_nodes(
          view, nodes,
          {.code = FindingCode::drift,
           .cause_class = CauseClass::config,
           .summary = fmt::format("{} is {} on {}, and {} on {} like ports", field.name, value,
                                  count_of(links.size(), "port"), usual->first, is_tie ? "as many" : "most"),
           .evidence = {"It differs on " + list_some(ids)},
           .next_step = "Give all ports the same QoS settings, and see that they are set again after each boot and "
                        "driver restart."});
      (blame.finding.scope == Scope::fabric ? blame.affected : blame.culprits) = std::move(links);
      audit.blames.push_back(std::move(blame));
    }
  }
}

std::string how_priority_is_chosen(const NodeInventory& node, const QosSettings& settings) {
  if (settings.trust == Trust::pcp) {
    return fmt::format("the port trusts PCP, so the service level decides and DSCP does not; NCCL_IB_SL is {}",
                       job_service_level(node) ? std::to_string(*job_service_level(node)) : "unset");
  }
  const auto forced = settings.forced_traffic_class;
  const unsigned traffic_class = forced.value_or(job_traffic_class(node).value_or(0));
  const std::string_view source = forced                    ? "set by the driver"
                                  : job_traffic_class(node) ? "NCCL_IB_TC"
                                                            : "NCCL_IB_TC is unset";
  return fmt::format("the traffic class is {} ({}), which is DSCP {}", traffic_class, source, traffic_class >> 2);
}

/// One that this port would put on a priority with PFC. DSCP 26 is the custom.
std::optional<unsigned> lossless_traffic_class(const PortLoad& port) {
  constexpr std::size_t customary_dscp = 26;
  constexpr unsigned ecn_capable = 2;
  const std::string& priorities = port.settings()->dscp_priorities;
  for (std::size_t step = 0; step < priorities.size(); ++step) {
    const std::size_t dscp = (customary_dscp + step) % priorities.size();
    const int priority = priorities[dscp] - '0';
    if (priority >= 0 && priority <= highest_priority &&
        (*port.pfc & priority_bit(static_cast<Priority>(priority))) != 0) {
      return static_cast<unsigned>(dscp << 2) | ecn_capable;
    }
  }
  return std::nullopt;
}

std::string remedy_for_lossy_priority(const PortLoad& port) {
  const QosSettings& settings = *port.settings();
  const auto traffic_class = lossless_traffic_class(port);
  if (port.pfc == 0) {
    return "Turn PFC on for the priority that the other ports use (`dcb pfc set`, or `mlnx_qos --pfc`).";
  }
  if (settings.trust == Trust::pcp) {
    return "Make the port trust DSCP (`mlnx_qos --trust dscp`), or on a VLAN set NCCL_IB_SL to a priority with PFC.";
  }
  if (!traffic_class) {
    return "Map the job's DSCP value to a priority with PFC (`dcb app`).";
  }
  return settings.forced_traffic_class
             ? fmt::format("Set the driver's traffic class (tc/1/traffic_class in sysfs) to {}.", *traffic_class)
             : fmt::format("Set NCCL_IB_TC={} for the job, if the switches treat DSCP {} as lossless too.",
                           *traffic_class, *traffic_class >> 2);
}

/// Packets went missing on these links, and none of them counted a damaged one.
bool lost_undamaged_packets(const AuditView& view, const PortLoads& ports, std::span<const LinkIndex> links) {
  std::uint64_t lost = 0;
  for (const LinkIndex link : links) {
    lost += ports[link].saw_damage() ? 0 : ports[link].sent.lost_packets + ports[link].received.lost_packets;
  }
  return static_cast<double>(lost) >= view.record.header.thresholds.loss_events * static_cast<double>(links.size());
}

void audit_leaving_priority(const AuditView& view, const PortLoads& ports, Audit& audit) {
  std::vector<LinkIndex> judged;
  std::vector<LinkIndex> lossy;
  for (LinkIndex link = 0; link < ports.size(); ++link) {
    if (const auto lossless = ports[link].sends_lossless()) {
      judged.push_back(link);
      if (!*lossless) {
        lossy.push_back(link);
      }
    }
  }
  // Where the job is lossless nowhere, PFC may be there for other traffic, such as storage.
  const bool is_lossless_elsewhere = 4 * (judged.size() - lossy.size()) >= judged.size();
  if (!is_lossless_elsewhere && is_lossy_by_design(ports)) {
    return;
  }
  const auto has_pfc = [](const PortLoad& port) { return port.pfc.value_or(0) != 0; };
  const auto describe = [&](LinkIndex link) {
    const PortLoad& port = ports[link];
    LinkSymptom symptom{
        .statement = "has no PFC, so the job's traffic is not lossless there",
        .evidence = {fmt::format("{} of {} ports have PFC", std::ranges::count_if(ports, has_pfc), ports.size())}};
    if (port.pfc != 0) {
      symptom.statement = fmt::format("sends the job's traffic on priority {}, but has PFC only on {}",
                                      *port.job_priority, name_priorities(*port.pfc));
      symptom.evidence = {how_priority_is_chosen(view.record.node_of(link), *port.settings()),
                          port.is_priority_counted ? "the port counted the probe's packets on that priority"
                                                   : "that follows from the settings, and was not seen in counters"};
    }
    if (const std::uint64_t lost = port.sent.lost_packets + port.received.lost_packets; lost > 0) {
      symptom.evidence.push_back(fmt::format("its flows lost {}", count_of(lost, "packet")));
    }
    return symptom;
  };
  const SymptomWording wording{.code = FindingCode::qos_mismatch,
                               .cause_class = CauseClass::config,
                               .severity = is_lossless_elsewhere ? Severity::suspect : Severity::note,
                               .site = SymptomSite::host,
                               .plural = "send the job's traffic on a priority without PFC",
                               .describe = describe};
  for (const LinkGroup& group : symptom_places(view, lossy, judged, wording)) {
    Blame blame = blame_symptom(view, group, wording);
    if (lost_undamaged_packets(view, ports, group.links)) {
      blame.finding.severity =
          is_lossless_elsewhere && !group.wider_than_a_host() ? Severity::fault : Severity::suspect;
    }
    blame.finding.next_step =
        fmt::format("No cable is at fault. {}{}", remedy_for_lossy_priority(ports[group.links.front()]),
                    is_lossless_elsewhere ? "" : " If the job is meant to run without PFC, nothing is wrong.");
    audit.blames.push_back(std::move(blame));
  }
}

/// Other traffic can only add to either count, so both a lack on lossless priorities and an excess elsewhere are asked.
bool arrives_on_a_lossy_priority(const PortLoad& port) {
  const std::uint64_t expected = port.packets_from_lossless_senders;
  const std::uint64_t lossless = count_on(port.changes, EthernetEvent::packets_received, *port.pfc);
  const std::uint64_t lossy =
      count_on(port.changes, EthernetEvent::packets_received, static_cast<PrioritySet>(~*port.pfc));
  // One flow of the five that a link receives before a job comes from afar, and may be the only one that is remarked.
  const std::uint64_t least = expected / 10;
  return least > 0 && lossless + least <= expected && lossy >= least;
}

void audit_arriving_priority(const AuditView& view, const PortLoads& ports, Audit& audit) {
  std::vector<LinkIndex> judged;
  std::vector<LinkIndex> lossy;
  for (LinkIndex link = 0; link < ports.size(); ++link) {
    if (ports[link].sends_lossless().value_or(false) && ports[link].is_priority_counted) {
      judged.push_back(link);
      if (arrives_on_a_lossy_priority(ports[link])) {
        lossy.push_back(link);
      }
    }
  }
  const auto describe = [&](LinkIndex link) {
    const PortLoad& port = ports[link];
    const EthernetCount stray =
        largest_count(port.changes, EthernetEvent::packets_received, static_cast<PrioritySet>(~*port.pfc));
    return LinkSymptom{
        .statement = fmt::format("receives the job's traffic on priority {}, which has no PFC", *stray.priority),
        .evidence = {fmt::format("its partners sent it {} on a priority with PFC; it counted {} on {}, and {} on "
                                 "priority {}",
                                 count_of(port.packets_from_lossless_senders, "packet"),
                                 count_on(port.changes, EthernetEvent::packets_received, *port.pfc),
                                 name_priorities(*port.pfc), stray.count, *stray.priority)}};
  };
  constexpr std::string_view remedy =
      "No cable is at fault. Check that the switches on the way trust DSCP, and rewrite neither it nor the VLAN "
      "priority.";
  const std::size_t first = audit.blames.size();
  report_symptom(view, lossy, judged,
                 {.code = FindingCode::qos_mismatch,
                  .cause_class = CauseClass::config,
                  .severity = Severity::suspect,
                  .plural = "receive the job's traffic on a priority without PFC",
                  .next_step = remedy,
                  .wide_next_step = remedy,
                  .describe = describe},
                 audit);
  for (Blame& blame : std::span(audit.blames).subspan(first)) {
    blame.finding.direction = Direction::rx;
  }
}

}  // namespace

void audit_qos_drift(const AuditView& view, const PortLoads& ports, Audit& audit) {
  for (const QosField& field : qos_fields) {
    audit_qos_field(view, ports, field, audit);
  }
}

void audit_job_priority(const AuditView& view, const PortLoads& ports, Audit& audit) {
  audit_leaving_priority(view, ports, audit);
  audit_arriving_priority(view, ports, audit);
}

}  // namespace fabric_probe
