#include "diagnosis/ethernet/pause_storms.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "diagnosis/audits/folding.hpp"
#include "diagnosis/ethernet/each_rule.hpp"
#include "diagnosis/phrases.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

std::string pauses_over_the_run(const PortLoad& port) {
  return fmt::format("in {:.1f} s, {}", port.watched.count(), describe_pauses_and_discards(port.changes));
}

bool is_storming(const PortLoad& port) {
  return port.largest(EthernetEvent::stall_errors).count > 0 ||
         paused_without_end(port.changes, EthernetEvent::pause_us_sent, port.watched, port.received.active);
}

void report_storming_ports(const AuditView& view, const PortLoads& ports, std::span<const LinkIndex> judged,
                           Audit& audit) {
  const auto describe = [&](LinkIndex link) {
    const PortLoad& port = ports[link];
    LinkSymptom symptom{.statement = is_storming(port) ? "floods its switch with pause frames"
                                                       : "stalled while it paused its switch"};
    if (!describe_pauses_and_discards(port.changes).empty()) {
      symptom.evidence.push_back(pauses_over_the_run(port));
    }
    symptom.evidence.push_back(fmt::format("it received for {:.1f} s, and reported {} and {}",
                                           port.received.active.count(),
                                           count_of(port.largest(EthernetEvent::stall_warnings).count, "stall warning"),
                                           count_of(port.largest(EthernetEvent::stall_errors).count, "stall error")));
    return symptom;
  };
  for (const Severity severity : {Severity::fault, Severity::suspect}) {
    std::vector<LinkIndex> links;
    std::ranges::copy_if(judged, std::back_inserter(links), [&](LinkIndex link) {
      return is_storming(ports[link])
                 ? severity == Severity::fault
                 : severity == Severity::suspect && ports[link].largest(EthernetEvent::stall_warnings).count > 0;
    });
    report_symptom(view, links, judged,
                   {.code = FindingCode::pause_storm,
                    .cause_class = CauseClass::unknown,
                    .severity = severity,
                    .site = SymptomSite::host,
                    .plural = "stall and pause their switches",
                    .next_step = pause_storm_remedy,
                    .wide_next_step = pause_storm_remedy,
                    .describe = describe},
                   audit);
  }
}

/// They are victims, so the finding names none of them as its cause.
void report_paused_ports(const AuditView& view, const PortLoads& ports, std::span<const LinkIndex> judged,
                         Audit& audit) {
  std::vector<LinkIndex> paused;
  std::ranges::copy_if(judged, std::back_inserter(paused), [&](LinkIndex link) {
    const PortLoad& port = ports[link];
    return paused_without_end(port.changes, EthernetEvent::pause_us_received, port.watched, port.sent.active);
  });
  if (paused.empty()) {
    return;
  }
  const std::vector<LinkGroup> places = group_by_place(view.record, paused, judged);
  const bool has_one_place = places.size() == 1 && places.front().wider_than_a_host();
  audit.blames.push_back(
      {.finding = {.code = FindingCode::pause_storm,
                   .scope = has_one_place ? places.front().scope : Scope::path,
                   .cause_class = CauseClass::congestion,
                   .severity = Severity::suspect,
                   .part = has_one_place ? places.front().part : std::nullopt,
                   .summary = fmt::format("the switches kept {} paused for most of the run, even with nothing to send",
                                          name_links(view.record, paused)),
                   .evidence = {fmt::format("{}: {}", view.record.link_id(paused.front()),
                                            pauses_over_the_run(ports[paused.front()]))},
                   .next_step = "Do not drain these hosts. Follow the pause counters of the switches to the port that "
                                "receives the pauses; the host behind it may be outside this job."},
       .affected = paused});
}

/// The port dropped as many packets as went missing, and counted no damaged one.
bool dropped_what_was_lost(const PortLoad& port) {
  const std::uint64_t discards = port.largest(EthernetEvent::discards).count;
  return discards > 0 && 2 * discards >= port.received.lost_packets && !port.saw_damage();
}

void blame_buffers_for_loss(const Inquiry& inquiry, const PortLoads& ports, Blame& blame) {
  const LinkIndex first = blame.links().front();
  Finding& finding = blame.finding;
  finding.cause_class = CauseClass::config;
  finding.evidence.push_back(
      fmt::format("{} counted no damaged frame; {}", inquiry.record.link_id(first), pauses_over_the_run(ports[first])));
  if (ports[first].sends_lossless().value_or(false)) {
    finding.next_step = lossless_discards_remedy;
    return;
  }
  finding.next_step =
      "No cable is at fault. The adapter drops what its host does not take in time, and no PFC holds the sender back. "
      "Check the adapter's PCIe link, and whether the job's priority is meant to be lossless.";
  if (is_lossy_by_design(ports)) {
    finding.severity = std::min(finding.severity, blame.culprits.empty() ? Severity::note : Severity::suspect);
  }
}

/// Without PFC, a switch must drop some of what a faster port sends to a slower one, even with no other traffic.
bool lost_only_to_faster_senders(const PortLoad& port) {
  return port.watched > Seconds{0} && !port.saw_damage() && !port.sends_lossless().value_or(true) &&
         2 * port.lost_from_faster_senders > port.received.lost_packets;
}

void blame_rate_step_for_loss(Finding& finding) {
  finding.cause_class = CauseClass::config;
  finding.severity = Severity::note;
  finding.evidence.emplace_back("The losses come from senders with faster ports, and no frame arrived damaged.");
  finding.next_step =
      "No cable is at fault. Without PFC, a switch drops some of what a faster port sends to a slower one, until ECN "
      "has slowed the sender.";
}

/// A port that asks for pauses gets more over its cable than its host takes.
bool held_its_senders_back(const PortLoad& port, double least_share) {
  return port.received.active > Seconds{0} &&
         port.paused(EthernetEvent::pause_us_sent) >= port.received.active * least_share;
}

void blame_host_for_slowness(const Inquiry& inquiry, const PortLoads& ports, Blame& blame) {
  const LinkIndex first = blame.culprits.front();
  blame.finding.cause_class = CauseClass::unknown;
  blame.finding.evidence.push_back(
      fmt::format("{}: {}", inquiry.record.link_id(first), pauses_over_the_run(ports[first])));
  blame.finding.next_step =
      "The adapter itself paused the switch, so its cable delivers more than its host takes. Check the adapter's PCIe "
      "slot, the IOMMU mode, and the node's memory and other load.";
}

void report_lossless_discards(Inquiry& inquiry, const PortLoads& ports, const std::vector<bool>& is_reported) {
  std::vector<LinkIndex> judged;
  std::vector<LinkIndex> discarding;
  for (LinkIndex link = 0; link < ports.size(); ++link) {
    const PortLoad& port = ports[link];
    if (port.pfc.value_or(0) != 0 && port.watched > Seconds{0} && !is_reported[link]) {
      judged.push_back(link);
      if (static_cast<double>(count_on(port.changes, EthernetEvent::discards, *port.pfc)) >=
          inquiry.limits.loss_events) {
        discarding.push_back(link);
      }
    }
  }
  for (const LinkGroup& group : group_by_place(inquiry.record, discarding, judged)) {
    Blame blame = blame_group(group, FindingCode::lossy, CauseClass::config, Severity::suspect);
    blame.finding.direction = Direction::rx;
    blame.finding.summary = name_group(inquiry.record, group) + " discards packets on a priority with PFC";
    blame.finding.evidence = {fmt::format("{}: {}", inquiry.record.link_id(group.links.front()),
                                          pauses_over_the_run(ports[group.links.front()]))};
    blame.finding.next_step = lossless_discards_remedy;
    inquiry.blames.push_back(std::move(blame));
  }
}

}  // namespace

bool paused_without_end(std::span<const EthernetCount> changes, EthernetEvent pause_time, Seconds watched,
                        Seconds loaded) {
  const Seconds paused = Micros{static_cast<double>(largest_count(changes, pause_time).count)};
  return watched > Seconds{0} && paused > std::max(watched / 2, loaded);
}

void audit_pause_storms(const AuditView& view, const PortLoads& ports, Audit& audit) {
  std::vector<LinkIndex> judged;
  std::ranges::copy_if(view.up_links, std::back_inserter(judged),
                       [&](LinkIndex link) { return ports[link].watched > Seconds{0}; });
  const std::size_t before = audit.blames.size();
  report_storming_ports(view, ports, judged, audit);
  if (audit.blames.size() == before) {
    // The pauses of a port that another job is loading are that job's.
    std::erase_if(judged, [&](LinkIndex link) { return ports[link].sent.active == Seconds{0}; });
    report_paused_ports(view, ports, judged, audit);
  }
}

void judge_discards_and_pauses(Inquiry& inquiry, const PortLoads& ports) {
  if (ports.empty()) {
    return;
  }
  std::vector<bool> is_reported(ports.size());
  for (Blame& blame : inquiry.blames) {
    const Finding& finding = blame.finding;
    const auto holds_for_its_links = [&](const auto& test) {
      return finding.cause_class == CauseClass::hardware && !blame.links().empty() &&
             std::ranges::all_of(blame.links(), [&](LinkIndex link) { return test(ports[link]); });
    };
    const auto pauses = [&](const PortLoad& port) {
      return held_its_senders_back(port, inquiry.limits.slow_share / 2);
    };
    if (finding.code == FindingCode::lossy && holds_for_its_links(dropped_what_was_lost)) {
      blame_buffers_for_loss(inquiry, ports, blame);
    } else if (finding.code == FindingCode::lossy && finding.direction == Direction::rx &&
               holds_for_its_links(lost_only_to_faster_senders)) {
      blame_rate_step_for_loss(blame.finding);
    } else if (finding.code == FindingCode::slow && finding.direction == Direction::rx && !blame.culprits.empty() &&
               !blame.is_measured_in_gpus && holds_for_its_links(pauses)) {
      blame_host_for_slowness(inquiry, ports, blame);
    }
    const bool is_loss_by_buffers = finding.code == FindingCode::lossy && finding.cause_class == CauseClass::config;
    for (const LinkIndex link : blame.links()) {
      is_reported[link] = is_reported[link] || is_loss_by_buffers || finding.code == FindingCode::pause_storm;
    }
  }
  report_lossless_discards(inquiry, ports, is_reported);
}

}  // namespace fabric_probe
