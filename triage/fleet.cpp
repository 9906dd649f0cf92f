#include "triage/fleet.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace fabric_probe::logs {
namespace {

void add_fleet_cause(const Job& job, const std::vector<const Incident*>& members, const DescribeIncident& describe,
                     Causes& causes) {
  Clues clues;
  Clues consequences;
  std::set<std::size_t> unnamed;  // files
  for (const Incident* member : members) {
    clues.insert(clues.end(), member->clues.begin(), member->clues.end());
    consequences.insert(consequences.end(), member->consequences.begin(), member->consequences.end());
    if (member->host().empty()) {
      unnamed.insert(member->lead().quote.file);
    }
  }
  const std::set<std::string> hosts = hosts_of(clues);
  const std::string where = hosts.size() > 1 ? fmt::format("{} hosts ({})", hosts.size(), job.names(hosts))
                            : hosts.empty() && unnamed.size() > 1 ? fmt::format("the hosts of {} files", unnamed.size())
                                                                  : job.names(hosts);
  Cause cause = describe(*members.front(), where);
  cause.hosts = hosts;
  const std::ptrdiff_t described = std::ssize(cause.finding.evidence);
  cite(job, cause, "cause", clues);
  std::ranges::rotate(cause.finding.evidence, cause.finding.evidence.begin() + described);
  cite(job, cause, "then", consequences, 2);
  if (std::ranges::none_of(clues, [&](const Clue* clue) { return job.why_unrelated(*clue).empty(); })) {
    cause.explains = Explains::nothing;
    cause.finding.evidence.push_back("This is not what stopped the job: " + job.why_unrelated(*clues.front()));
  }
  const std::string& device = members.front()->lead().device;
  if (!device.empty() &&
      std::ranges::all_of(members, [&](const Incident* member) { return member->lead().device == device; })) {
    cause.finding.part = device;
  }
  if (cause.needs_probe) {
    for (const Clue* clue : clues_where(clues, [](const Clue& one) { return !one.own.host.empty(); })) {
      cause.worth_probing.insert(clue->own);
      if (!clue->own.port.empty()) {
        cause.links.insert(clue->own);
      }
    }
  }
  causes.push_back(std::move(cause));
}

}  // namespace

Cause node_cause(FindingCode code, CauseClass cause_class, Explains explains, std::string summary,
                 std::string next_step) {
  Cause cause = suspect_cause(code, Scope::node, cause_class, explains);
  cause.finding.summary = std::move(summary);
  cause.finding.next_step = std::move(next_step);
  return cause;
}

std::vector<Incident> incidents_of(const Clues& clues) {
  std::map<std::pair<std::string, std::size_t>, std::size_t> index_of;
  std::vector<Incident> incidents;
  for (Clue* clue : clues) {
    const auto [entry, is_new] =
        index_of.try_emplace({clue->own.host, clue->own.host.empty() ? clue->event->quote.file : 0}, incidents.size());
    incidents.resize(incidents.size() + (is_new ? 1 : 0));
    incidents[entry->second].clues.push_back(clue);
  }
  return incidents;
}

void take_consequences(std::vector<Incident>& incidents, const Clues& candidates) {
  std::map<std::string, Incident*> of_host;
  for (Incident& incident : incidents) {
    of_host.try_emplace(incident.host(), &incident);
  }
  for (Clue* clue : candidates) {
    const auto found = of_host.find(clue->own.host);
    if (found == of_host.end()) {
      continue;
    }
    const Quote& first = found->second->lead().quote;
    const Quote& later = clue->event->quote;
    if (first.file == later.file ? first.line < later.line : !clue->own.host.empty()) {
      found->second->consequences.push_back(clue);
    }
  }
}

void add_fleet_causes(const Job& job, const std::vector<Incident>& incidents, const DescribeIncident& describe,
                      Causes& causes) {
  std::map<std::pair<bool, std::string>, std::vector<const Incident*>> of_kind;
  for (const Incident& incident : incidents) {
    const bool related =
        std::ranges::any_of(incident.clues, [&](const Clue* clue) { return job.why_unrelated(*clue).empty(); });
    of_kind[{!related, incident.kind}].push_back(&incident);
  }
  for (const auto& [kind, alike] : of_kind) {
    std::vector<std::string> signatures;
    for (const Incident* incident : alike) {
      signatures.push_back(incident->signature);
    }
    for (const auto& group : group_signatures(signatures, job.similarity)) {
      std::vector<const Incident*> members;
      members.reserve(group.size());
      for (const std::size_t index : group) {
        members.push_back(alike[index]);
      }
      add_fleet_cause(job, members, describe, causes);
    }
  }
}

}  // namespace fabric_probe::logs
