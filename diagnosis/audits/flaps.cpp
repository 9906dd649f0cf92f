#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "diagnosis/audits/each_audit.hpp"
#include "diagnosis/audits/folding.hpp"
#include "diagnosis/baselines.hpp"
#include "record/counter_table.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

struct Flap {
  std::uint64_t count = 0;
  std::optional<Seconds> moment;  // the start of the first flow that saw it
  std::optional<Seconds> age;     // between runs: of the last reading without it
};

using FlapsByLink = std::map<LinkIndex, Flap>;

FlapsByLink flaps_during_run(const AuditView& view) {
  FlapsByLink flaps;
  const auto note_flow_end = [&](const FlowSample& flow, LinkIndex link, const std::optional<CounterSet>& changes) {
    const std::uint64_t count = changes && !changes->empty() ? link_down_count(*changes).value_or(0) : 0;
    if (count > 0 && view.links[link].up) {
      Flap& flap = flaps[link];
      flap.count = std::max(flap.count, count);  // flows that overlap see the same event
      flap.moment = std::min(flap.moment.value_or(flow.started), flow.started);
    }
  };
  for (const FlowSample& flow : view.record.flows) {
    note_flow_end(flow, flow.plan.sender.link, flow.sender_counters);
    note_flow_end(flow, flow.plan.receiver.link, flow.receiver_counters);
  }
  for (const LinkIndex link : view.up_links) {
    if (const std::uint64_t count = link_down_count(view.links[link].error_changes).value_or(0); count > 0) {
      flaps[link].count = std::max(flaps[link].count, count);
    }
  }
  return flaps;
}

FlapsByLink flaps_since_earlier_run(const AuditView& view) {
  const RunHeader& header = view.record.header;
  FlapsByLink flaps;
  if (header.earlier_ports.empty()) {
    return flaps;
  }
  std::unordered_multimap<std::uint64_t, const PortHistory*> history(header.earlier_ports.size());
  for (const PortHistory& earlier : header.earlier_ports) {
    history.emplace(earlier.guid, &earlier);
  }
  for (const LinkIndex link : view.up_links) {
    const PortSnapshot* start = view.links[link].start;
    const std::uint64_t count = start != nullptr ? link_down_count(start->counters).value_or(0) : 0;
    const std::string& boot_id = view.record.node_of(link).boot_id;
    const std::uint64_t guid = view.record.port_of(link).guid;
    if (count == 0 || guid == 0 || boot_id.empty()) {
      continue;
    }
    for (auto [entry, end] = history.equal_range(guid); entry != end; ++entry) {
      const PortHistory& earlier = *entry->second;
      const Seconds age = std::max<Seconds>(header.started - earlier.seen, Seconds{0});
      if (earlier.boot_id == boot_id && count > earlier.link_downs && age <= port_history_lifetime) {
        flaps[link] = {.count = count - earlier.link_downs, .age = age};
      }
    }
  }
  return flaps;
}

std::string flap_age_text(Seconds age) {
  const double minutes = std::ceil(std::max(age.count(), 1.0) / 60);
  if (minutes < 120) {
    return count_of(static_cast<std::size_t>(minutes), "minute");
  }
  return minutes < 48 * 60 ? fmt::format("{:.0f} hours", minutes / 60) : fmt::format("{:.0f} days", minutes / 60 / 24);
}

LinkSymptom describe_flap(const AuditView& view, LinkIndex link, const Flap& flap) {
  const std::string times = flap.count == 1 ? "once" : fmt::format("{} times", flap.count);
  LinkSymptom symptom;
  if (flap.age) {
    symptom.statement =
        fmt::format("went down and came back {} since the run of {} ago", times, flap_age_text(*flap.age));
    symptom.evidence = {fmt::format("its link-down count rose by {}, with no reboot in between", flap.count)};
  } else {
    const char* outcome = view.links[link].end != nullptr ? " and came back" : "";
    symptom.statement = fmt::format("went down{} {} during the run", outcome, times);
    symptom.evidence = {fmt::format("its link-down count rose by {}", flap.count)};
    if (flap.moment) {
      symptom.evidence.back() += fmt::format(", first in the flow that began at {:.1f} s", flap.moment->count());
    }
  }
  if (const auto& far_end = view.record.links[link].switch_port) {
    symptom.evidence.push_back("its cable goes to " + to_text(*far_end));
  }
  return symptom;
}

/// Cables do not fail together: lone links of one switch (of one rail, without a map) that flap at one moment are
/// that switch's doing.
std::vector<LinkGroup> join_simultaneous_flaps(const RunRecord& record, std::vector<LinkGroup> places,
                                               const FlapsByLink& flaps) {
  constexpr Seconds same_moment{1.5};  // neighbours see one event in the same round, or the next
  constexpr std::size_t fewest_hosts = 3;
  std::vector<LinkGroup> joined;
  std::map<std::pair<std::optional<std::string>, int>, std::vector<LinkIndex>> by_switch;
  for (LinkGroup& place : places) {
    const Link& link = record.links[place.links.front()];
    if (place.scope != Scope::link) {
      joined.push_back(std::move(place));
    } else if (link.switch_port) {
      by_switch[{link.switch_port->switch_name, 0}].push_back(place.links.front());
    } else {
      by_switch[{std::nullopt, link.rail}].push_back(place.links.front());
    }
  }
  // Flaps that no flow saw fell between rounds, or between runs, and count as one moment.
  const auto moment_of = [&](LinkIndex link) { return flaps.at(link).moment.value_or(-2 * same_moment); };
  for (auto& [where, links] : by_switch) {
    std::ranges::stable_sort(links, {}, moment_of);
    for (auto first = links.begin(); first != links.end();) {
      const auto last = std::ranges::upper_bound(first, links.end(), moment_of(*first) + same_moment, {}, moment_of);
      std::set<NodeIndex> hosts;
      for (auto link = first; link != last && hosts.size() < fewest_hosts; ++link) {
        hosts.insert(record.links[*link].node);
      }
      const bool is_shared = hosts.size() >= fewest_hosts;
      joined.push_back(is_shared ? LinkGroup{Scope::network_switch, where.first, {first, last}}
                                 : LinkGroup{Scope::link, std::nullopt, {*first}});
      first = is_shared ? last : first + 1;
    }
  }
  return joined;
}

void report_flaps(const AuditView& view, const FlapsByLink& flaps, Severity severity, Audit& audit) {
  const bool in_this_run = severity == Severity::fault;
  const SymptomWording wording{
      FindingCode::flapping,
      CauseClass::hardware,
      severity,
      SymptomSite::cable,
      in_this_run ? "went down during the run" : "went down and came back since an earlier run",
      "Unless someone was working on it, clean and reseat the cable at both ends; if it flaps again, swap it.",
      "Look in the switch's log for a reboot, a power loss or a change of configuration. The hosts need no work.",
      [&](LinkIndex link) { return describe_flap(view, link, flaps.at(link)); }};
  std::vector<LinkIndex> links;
  links.reserve(flaps.size());
  for (const auto& [link, flap] : flaps) {
    links.push_back(link);
  }
  for (const LinkGroup& place :
       join_simultaneous_flaps(view.record, symptom_places(view, links, view.up_links, wording), flaps)) {
    audit.blames.push_back(blame_symptom(view, place, wording));
  }
}

}  // namespace

void audit_flaps(const AuditView& view, Audit& audit) {
  constexpr std::chrono::hours recent{24};
  const FlapsByLink during_run = flaps_during_run(view);
  FlapsByLink lately;
  FlapsByLink long_ago;
  for (const auto& [link, flap] : flaps_since_earlier_run(view)) {
    if (!during_run.contains(link)) {
      (*flap.age <= recent ? lately : long_ago)[link] = flap;
    }
  }
  report_flaps(view, during_run, Severity::fault, audit);
  report_flaps(view, lately, Severity::suspect, audit);
  report_flaps(view, long_ago, Severity::note, audit);
}

}  // namespace fabric_probe
