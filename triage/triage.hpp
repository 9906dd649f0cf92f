#pragma once

#include <string>
#include <vector>

#include "record/fabric_map.hpp"
#include "record/result.hpp"
#include "triage/log_facts.hpp"
#include "triage/signatures.hpp"

namespace fabric_probe {

struct RunRecord;

namespace logs {

struct TriageOptions {
  const RunRecord* run = nullptr;  // a saved run of the same cluster
  FabricMap map;
  double similarity = default_similarity;
};

/// One finding for each cause that the logs show, with its aftermath as evidence.
RunResult triage(const LogFacts& facts, const TriageOptions& options = {});

/// The hosts to leave out when the job is tried again: those suspected for their hardware, or for no known reason.
std::vector<std::string> hosts_to_avoid(const RunResult& result);

/// Every host name that a triage of these could print.
std::vector<std::string> named_hosts(const LogFacts& facts, const TriageOptions& options);

}  // namespace logs
}  // namespace fabric_probe
