#pragma once

#include <functional>
#include <string>
#include <vector>

#include "triage/stages.hpp"

// From what each machine shows to one cause for all that fail alike.

namespace fabric_probe::logs {

/// What one machine shows of one cause, the clue that best explains it first.
struct Incident {
  Clues clues;
  std::string kind;       // only incidents of one kind are grouped
  std::string signature;  // and of those, the similar ones
  Clues consequences;

  const LogEvent& lead() const { return *clues.front()->event; }
  const std::string& host() const { return clues.front()->own.host; }
};

/// A suspect cause of scope `node`.
Cause node_cause(FindingCode code, CauseClass cause_class, Explains explains, std::string summary,
                 std::string next_step);

/// By host; each file stands for one where they are not named.
std::vector<Incident> incidents_of(const Clues& clues);

/// Makes the later clues of each incident's machine its consequences.
void take_consequences(std::vector<Incident>& incidents, const Clues& candidates);

/// Completes a cause from its first incident and a phrase for where they all happened.
using DescribeIncident = std::function<Cause(const Incident& first, const std::string& where)>;

void add_fleet_causes(const Job& job, const std::vector<Incident>& incidents, const DescribeIncident& describe,
                      Causes& causes);

}  // namespace fabric_probe::logs
