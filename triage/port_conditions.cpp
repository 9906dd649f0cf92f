#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "support/text.hpp"
#include "triage/fleet.hpp"
#include "triage/line_text.hpp"

// What an adapter says of its module, its temperature and its power.

namespace fabric_probe::logs {
namespace {

struct PortCondition {
  FindingCode code = FindingCode::down;
  std::string what;
  std::string_view advice;
};

PortCondition condition_of(const LogEvent& event) {
  if (event.kind == EventKind::slot_power_low) {
    return {FindingCode::pcie_errors, "its PCIe slot offers too little power",
            "Move the adapter to a slot that powers it and its modules, or raise the slot's limit in the BIOS."};
  }
  if (event.kind == EventKind::overheating || has(event.detail, "Temperature")) {
    return {
        FindingCode::overheated, event.kind == EventKind::overheating ? "it overheated" : "its module overheated",
        "Check the fans and the airflow past that slot, and read the temperatures with `mget_temp` and `mlxlink -m`."};
  }
  return {FindingCode::down,
          fmt::format("its module failed{}", event.detail.empty() ? "" : " (" + printable(event.detail) + ")"),
          "Reseat the module, or replace it with one that the adapter supports."};
}

/// The functions of one card share its sensors and its slot.
bool is_same_card(const Job& job, const Clue& condition, const Clue& fall) {
  const std::string pci = job.cluster.pci_of_interface(fall.own.host, fall.event->device);
  const bool both_known = !condition.event->device.empty() && has(pci, ".") && has(pci, ":");
  return condition.reporter == fall.reporter && (!both_known || until(pci, ".") == until(condition.event->device, "."));
}

void add_as_cause(const Job& job, const Clues& conditions, Cause& cause) {
  const PortCondition condition = condition_of(*conditions.front()->event);
  std::vector<std::string> later = std::exchange(cause.finding.evidence, {});
  cite(job, cause, "cause", conditions, 2);
  for (std::string& line : later) {
    cause.finding.evidence.push_back(line.starts_with("cause: ") ? "then: " + std::string(after(line, ": "))
                                                                 : std::move(line));
  }
  cause.finding.summary += fmt::format(" The adapter reports that {}.", condition.what);
  cause.finding.next_step = condition.advice;
}

}  // namespace

void find_port_conditions(Job& job, Causes& causes) {
  Clues conditions = job.unused({EventKind::module_error, EventKind::overheating, EventKind::slot_power_low});
  // Many sound servers understate their slots' power, and say so at every boot.
  Clues at_boot = clues_where(conditions, [](const Clue& clue) { return clue.event->at_boot; });
  std::erase_if(conditions, [](const Clue* clue) { return clue->event->at_boot; });
  for (Cause& cause : causes) {
    if (conditions.empty() && at_boot.empty()) {
      return;
    }
    if (cause.quoted.empty() ||
        (cause.finding.code != FindingCode::flapping && cause.finding.code != FindingCode::down)) {
      continue;
    }
    const auto is_of_its_card = [&](const Clue& clue) {
      return !clue.used && cause.finding.scope != Scope::network_switch &&
             is_same_card(job, clue, *cause.quoted.front());
    };
    if (const Clues own = clues_where(conditions, is_of_its_card); !own.empty()) {
      add_as_cause(job, own, cause);
    }
    cite(job, cause, "at boot", clues_where(at_boot, is_of_its_card), 1);
  }
  std::vector<Incident> incidents = incidents_of(clues_where(conditions, [](const Clue& clue) { return !clue.used; }));
  for (Incident& incident : incidents) {
    incident.kind = condition_of(incident.lead()).what;
  }
  add_fleet_causes(
      job, incidents,
      [](const Incident& first, const std::string& where) {
        const PortCondition condition = condition_of(first.lead());
        // The firmware turns a module off when it reports an error.
        Cause cause = node_cause(condition.code, CauseClass::hardware,
                                 first.lead().kind == EventKind::module_error ? Explains::ports : Explains::nothing,
                                 fmt::format("An adapter on {} reports that {}.", where, condition.what),
                                 std::string(condition.advice));
        cause.needs_probe = true;
        return cause;
      },
      causes);
  std::erase_if(at_boot, [](const Clue* clue) { return clue->used; });
  if (!at_boot.empty()) {
    job.gaps.push_back({"PCIe slot power on " + job.names(hosts_of(at_boot)),
                        "reported as too low at boot, as on many sound servers, and no port went down; the first is " +
                            job.quote(*at_boot.front())});
  }
}

}  // namespace fabric_probe::logs
