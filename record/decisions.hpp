#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "record/result.hpp"

// What to do about a result. Diagnosis decides, and reports print. The findings pointed to are the result's own.

namespace fabric_probe {

struct ExcludedHost {
  std::string host;
  std::vector<const Finding*> drain_for;  // its faults that outlast the job; with none, it is not drained
  bool over_the_limit = false;            // so many others are drained that this one is left to a person
};

struct SchedulingDecision {
  std::vector<ExcludedHost> excluded;
  std::size_t faults_outside_hosts = 0;  // confirmed, but no reason to exclude any host
  std::size_t drain_limit = 0;
  std::vector<std::string> good;      // tested, and touched by no finding
  std::vector<std::string> to_avoid;  // touched by a finding that other nodes may be free of
  std::vector<std::string> repaired;  // may return to service
};

struct ReturnDecision {
  bool recommended = false;
  bool hardware_fault_confirmed = false;  // also true in a run that measured no hardware, which justifies no return
  std::string why;
  std::vector<const Finding*> grounds;  // the strongest first
};

}  // namespace fabric_probe
