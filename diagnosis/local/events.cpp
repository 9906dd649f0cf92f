#include "diagnosis/local/events.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "diagnosis/ethernet/pause_storms.hpp"
#include "diagnosis/local/watch.hpp"
#include "support/shell_words.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// Of one kind and subject, oldest first.
using EventSeries = std::vector<const LocalEvent*>;

constexpr std::chrono::hours events_matter_for{24};
constexpr std::chrono::hours retries_matter_for{1};  // they come and go with the job

std::string event_age_text(Seconds age) {
  const auto seconds = static_cast<std::size_t>(age.count());
  constexpr std::size_t minute = 60;
  constexpr std::size_t hour = 60 * minute;
  constexpr std::size_t day = 24 * hour;
  if (seconds < 2 * minute) {
    return count_of(std::max<std::size_t>(seconds, 1), "second");
  }
  if (seconds < 2 * hour) {
    return count_of(seconds / minute, "minute");
  }
  return seconds < 2 * day ? count_of(seconds / hour, "hour") : count_of(seconds / day, "day");
}

/// "in the last 5 minutes", "3 days ago" or "between 3 days and 2 hours ago".
std::string event_time_text(const LocalEvent& event, UtcTime now) {
  const std::string earliest = event_age_text(now - event.after);
  if (event.before == now) {
    return "in the last " + earliest;
  }
  const std::string latest = event_age_text(now - event.before);
  return earliest == latest ? latest + " ago" : fmt::format("between {} and {} ago", earliest, latest);
}

/// A counter does not say when it rose. Age runs from the earliest that it can have, to the port's benefit.
Severity event_severity(const LocalEvent& event, const RunRecord& record) {
  const UtcTime now = record.header.started;
  // These are of the whole window, so its end counts.
  if (event.kind == LocalEventKind::retries || event.kind == LocalEventKind::discards) {
    return now - event.before <= retries_matter_for ? Severity::suspect : Severity::note;
  }
  if (now - event.after > events_matter_for) {
    return Severity::note;
  }
  const bool still_stands = event.kind == LocalEventKind::pcie_fatal && event.boot_id == record.nodes.front().boot_id;
  return still_stands ? Severity::fault : Severity::suspect;
}

Finding start_event_finding(const RunRecord& record, const EventSeries& series, FindingCode code,
                            std::string_view counted) {
  constexpr std::size_t most_quoted = 3;
  Finding finding{
      .code = code, .cause_class = CauseClass::hardware, .severity = event_severity(*series.back(), record)};
  for (auto event = series.rbegin(); event != series.rend() && finding.evidence.size() < most_quoted; ++event) {
    finding.evidence.push_back(fmt::format("{} rose by {} between {} and {}", counted, (*event)->count,
                                           to_text((*event)->after), to_text((*event)->before)));
  }
  if (series.size() > most_quoted) {
    finding.evidence.push_back(
        fmt::format("and before that in {} this week", count_of(series.size() - most_quoted, "more check")));
  }
  return finding;
}

Blame blame_watched_flaps(const RunRecord& record, LinkIndex link, const EventSeries& series) {
  const LocalEvent& latest = *series.back();
  Finding finding = start_event_finding(record, series, FindingCode::flapping, "its link-down count");
  finding.summary = fmt::format("{} went down {} {}, and came back", record.link_id(link),
                                latest.count == 1 ? "once" : count_of(latest.count, "time"),
                                event_time_text(latest, record.header.started));
  finding.next_step =
      finding.severity == Severity::note
          ? "Nothing, unless it happens again. It is forgotten after a week."
          : "See whether other nodes flapped at that time, which points to a switch. If not, and nobody was working "
            "on it, clean and reseat the cable at both ends; if it flaps again, swap it.";
  return {std::move(finding), {link}};
}

/// The cause may lie anywhere between this port and its peers, so the finding names no culprit.
Blame blame_watched_retries(const RunRecord& record, LinkIndex link, const EventSeries& series) {
  const LocalEvent& latest = *series.back();
  const double window_s = std::max(Seconds(latest.before - latest.after).count(), 0.001);
  Finding finding = start_event_finding(record, series, FindingCode::lossy, "its retry count");
  finding.scope = Scope::path;
  finding.cause_class = CauseClass::unknown;
  finding.part = "from " + record.link_id(link);
  finding.summary =
      fmt::format("traffic from {} needed {:.1f} retries a second {}", record.link_id(link),
                  static_cast<double>(latest.count) / window_s, event_time_text(latest, record.header.started));
  finding.evidence.push_back(fmt::format("retries-per-s is {:g}", record.header.thresholds.retries_per_s));
  finding.evidence.emplace_back(
      "from this node, a fault in its own cable, a switch or a partner's cable looks the same as a partner that died");
  finding.next_step = fmt::format(
      "When the node is idle, run 'mpirun fabric-probe --per-link --link {}' over it and three others; if that is "
      "healthy, probe all the nodes of the job.",
      shell_words({record.link_id(link)}));
  return {.finding = std::move(finding), .affected = {link}};
}

Blame blame_watched_storms(const RunRecord& record, LinkIndex link, const EventSeries& series) {
  Finding finding =
      start_event_finding(record, series, FindingCode::pause_storm, "its count of stalls, or of spells of pausing,");
  finding.cause_class = CauseClass::unknown;
  finding.summary = fmt::format("{} stalled and kept its switch paused {}", record.link_id(link),
                                event_time_text(*series.back(), record.header.started));
  finding.next_step = pause_storm_remedy;
  return {std::move(finding), {link}};
}

Blame blame_watched_discards(const RunRecord& record, LinkIndex link, const EventSeries& series) {
  Finding finding = start_event_finding(record, series, FindingCode::lossy, "its count of discards");
  finding.cause_class = CauseClass::config;
  finding.direction = Direction::rx;
  finding.summary =
      fmt::format("{} discarded {} on a priority with PFC {}", record.link_id(link),
                  count_of(series.back()->count, "packet"), event_time_text(*series.back(), record.header.started));
  finding.next_step = lossless_discards_remedy;
  return {std::move(finding), {link}};
}

Blame blame_watched_port(const RunRecord& record, LinkIndex link, const EventSeries& series) {
  switch (series.back()->kind) {
    case LocalEventKind::flap:
      return blame_watched_flaps(record, link, series);
    case LocalEventKind::pause_storm:
      return blame_watched_storms(record, link, series);
    case LocalEventKind::discards:
      return blame_watched_discards(record, link, series);
    default:
      return blame_watched_retries(record, link, series);
  }
}

Blame blame_watched_hop(const RunRecord& record, const EventSeries& series) {
  const LocalEvent& latest = *series.back();
  const NodeInventory& node = record.nodes.front();
  const std::string kind = latest.kind == LocalEventKind::pcie_corrected  ? "corrected"
                           : latest.kind == LocalEventKind::pcie_nonfatal ? "non-fatal"
                                                                          : "fatal";
  Blame blame{start_event_finding(record, series, FindingCode::pcie_errors, "its count of " + kind + " AER errors")};
  for (LinkIndex link = 0; link < record.links.size(); ++link) {
    if (std::ranges::any_of(record.port_of(link).pcie_path,
                            [&](const PcieHop& hop) { return to_text(hop.lower) == latest.subject; })) {
      blame.culprits.push_back(link);
    }
  }
  Finding& finding = blame.finding;
  finding.scope = blame.culprits.empty() ? Scope::gpu_path : blame.culprits.size() == 1 ? Scope::link : Scope::node;
  finding.hosts = {node.host};
  finding.part = latest.subject;
  finding.summary =
      fmt::format("PCIe hop {} on {} logged {} {}", latest.subject, node.host, count_of(latest.count, kind + " error"),
                  event_time_text(latest, record.header.started));
  finding.next_step =
      "Read the AER lines in dmesg for this hop, then reseat the card and its riser. The cable is not the cause.";
  return blame;
}

}  // namespace

std::vector<Blame> blame_local_events(const RunRecord& record, std::span<const LocalEvent> events) {
  std::map<std::pair<LocalEventKind, std::string>, EventSeries> all_series;
  for (const LocalEvent& event : events) {
    all_series[{event.kind, event.subject}].push_back(&event);
  }
  std::vector<Blame> blames;
  for (const auto& [key, series] : all_series) {
    if (key.first >= LocalEventKind::pcie_corrected) {
      blames.push_back(blame_watched_hop(record, series));
      continue;
    }
    for (LinkIndex link = 0; link < record.links.size(); ++link) {
      // A port that stayed down did not flap, and the audit of down ports has it.
      if (const PortInventory& port = record.port_of(link);
          port.state == PortState::active && port_identity(port) == key.second) {
        blames.push_back(blame_watched_port(record, link, series));
      }
    }
  }
  return blames;
}

}  // namespace fabric_probe
