#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "record/slurm_block.hpp"
#include "support/text.hpp"
#include "triage/fleet.hpp"
#include "triage/line_text.hpp"

namespace fabric_probe::logs {
namespace {

constexpr std::chrono::seconds same_flap_moment{5};
constexpr std::size_t fewest_hosts_flapping_together = 3;

/// One flap prints a line for each layer, so the layer that printed most has the count.
std::uint64_t times_down(const Clues& clues) {
  std::map<std::int64_t, std::uint64_t> of_layer;
  std::uint64_t most = 0;
  for (const Clue* clue : clues) {
    // Every rank of the host repeats NCCL's line.
    const bool repeated = clue->event->number == 0;
    most = std::max(most, repeated ? clue->event->count : of_layer[clue->event->number] += clue->event->count);
  }
  return std::max<std::uint64_t>(most, 1);
}

std::set<PortRef> flapping_ends(const Clues& clues) {
  const std::set<std::string> placed =
      hosts_of(clues_where(clues, [](const Clue& clue) { return !clue.own.port.empty(); }));
  std::set<PortRef> ends;
  for (const Clue* clue : clues) {
    // An interface that could not be tied to a port is most likely the one that another layer named.
    if (!clue->own.host.empty() && (!clue->own.port.empty() || !placed.contains(clue->own.host))) {
      ends.insert(clue->own);
    }
  }
  return ends;
}

Cause start_flap(const Job& job, const Clues& clues, Scope scope) {
  Cause cause = suspect_cause(FindingCode::flapping, scope, CauseClass::hardware, Explains::ports);
  cause.needs_probe = true;
  cause.worth_probing = flapping_ends(clues);
  cite(job, cause, "cause", clues);
  if (std::ranges::none_of(clues, [&](const Clue* clue) { return job.why_unrelated(*clue).empty(); })) {
    cause.explains = Explains::nothing;
    cause.finding.evidence.push_back("This is not what stopped the job: " + job.why_unrelated(*clues.front()));
  }
  return cause;
}

void find_joint_flaps(const Job& job, const Clues& downs, Causes& causes) {
  std::vector<std::pair<LogTime, Clue*>> moments;
  for (Clue* clue : downs) {
    for (const LogTime time : clue->event->times) {
      moments.emplace_back(time, clue);
    }
  }
  std::ranges::sort(moments);
  for (auto start = moments.begin(); start != moments.end();) {
    const auto end = std::find_if(start, moments.end(),
                                  [&](const auto& moment) { return moment.first - start->first > same_flap_moment; });
    std::set<Clue*> distinct;
    std::for_each(start, end, [&](const auto& moment) { distinct.insert(moment.second); });
    const Clues together = clues_where({distinct.begin(), distinct.end()}, [](const Clue& clue) { return !clue.used; });
    const std::set<std::string> hosts = hosts_of(together);
    const auto shared = hosts.size() > 1 ? common_switch(job, flapping_ends(together)) : std::nullopt;
    if (hosts.size() < fewest_hosts_flapping_together && !shared) {
      start = std::find_if(start, end, [&](const auto& moment) { return moment.first > start->first; });
      continue;
    }
    // With them go the other layers' lines, which may have no time or an earlier one.
    const std::set<PortRef> ends = flapping_ends(together);
    Cause cause = start_flap(
        job,
        clues_where(downs,
                    [&](const Clue& clue) {
                      return !clue.used && hosts.contains(clue.own.host) &&
                             (clue.own.port.empty() || ends.contains(clue.own) || ends.contains({clue.own.host, ""}));
                    }),
        Scope::network_switch);
    cause.affected = hosts;
    cause.finding.part = shared;
    cause.finding.summary = fmt::format(
        "Ports of {} hosts ({}) went down within {} s of each other, which points at {} and not at their cables.",
        hosts.size(), job.names(hosts), same_flap_moment.count(), shared ? switch_or_block(*shared) : "a switch");
    cause.finding.next_step = "Read the switch's log for that moment: a restart, a power event or maintenance.";
    causes.push_back(std::move(cause));
    start = end;
  }
}

Cause lone_flap(const Job& job, const Incident& incident, const Clues& ups) {
  Cause cause = start_flap(job, incident.clues, Scope::link);
  cause.hosts = hosts_of(incident.clues);
  std::set<std::string> ports;
  for (const PortRef& end : cause.worth_probing) {
    if (!end.port.empty()) {
      cause.links.insert(end);
      ports.insert(end.port);
    }
  }
  if (ports.empty()) {
    for (const Clue* clue : incident.clues) {
      // A cable's line has only the PCI address of the interface that another line names.
      ports.insert(clue->event->device.empty() || (clue->event->number == 1 && incident.clues.size() > 1)
                       ? ""
                       : clue->event->device);
    }
    ports.erase("");
  }
  const std::vector<std::string> listed(ports.begin(), ports.end());
  if (cause.links.empty() && listed.size() == 1) {
    cause.finding.part = listed.front();
  }
  cause.finding.scope = listed.size() > 1 ? Scope::node : Scope::link;
  cite(job, cause, "up", ups, 1);
  cause.finding.summary = fmt::format("{} on {} went down {}{}.", listed.empty() ? "A port" : list_some(listed),
                                      job.names(cause.hosts), count_of(times_down(incident.clues), "time"),
                                      ups.empty() ? "; the logs do not show it coming back" : "");
  cause.finding.next_step = "Unless somebody took it down on purpose, check the cable and both of its ends.";
  if (cause.links.empty() && !listed.empty() && !is_digit(listed.front()[0])) {
    cause.finding.next_step += fmt::format(
        " `ls /sys/class/net/{}/device/infiniband` names the adapter, to narrow the test with --link HOST:ADAPTER:1.",
        listed.front());
  }
  return cause;
}

}  // namespace

void find_flaps(Job& job, Causes& causes) {
  const auto is_rdma_port = [&](const Clue& clue) {
    return !clue.event->detail.empty() || job.cluster.is_adapter_interface(clue.own.host, clue.event->device);
  };
  const Clues downs = clues_where(job.unused({EventKind::port_down}), is_rdma_port);
  find_joint_flaps(job, downs, causes);
  std::map<HostAndName, Clues> ups;
  for (Clue* up : job.unused({EventKind::port_up})) {
    ups[{up->own.host, up->event->device}].push_back(up);
  }
  for (const Incident& incident : incidents_of(clues_where(downs, [](const Clue& clue) { return !clue.used; }))) {
    Clues returns;
    for (const Clue* down : incident.clues) {
      const Clues& of_port = ups[{down->own.host, down->event->device}];
      returns = returns.empty() ? of_port : returns;
    }
    causes.push_back(lone_flap(job, incident, returns));
  }
}

}  // namespace fabric_probe::logs
