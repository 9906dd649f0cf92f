#include "diagnosis/history/fault_book.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

namespace fabric_probe {
namespace {

std::string witness_key(const FaultWitness& witness) {
  return fmt::format("{} {} {}", name_of(witness.fault.code), witness.fault.in_gpu_memory, place_of_witness(witness));
}

std::string whole_fault_key(const Finding& finding) {
  std::set<std::string> places(finding.links.begin(), finding.links.end());
  if (!finding.part) {
    places.insert(finding.candidates.begin(), finding.candidates.end());
  }
  return fmt::format("{} {} {} {}", name_of(finding.code), name_of(finding.scope), finding.part.value_or(""),
                     fmt::join(places, " "));
}

/// The finding, naming only the links and hosts of these witnesses.
Finding narrowed_to(Finding finding, const std::vector<FaultWitness>& witnesses) {
  std::unordered_set<std::string_view> places;
  for (const FaultWitness& witness : witnesses) {
    places.insert({witness.host, witness.fault.link});
  }
  const auto is_gone = [&](const std::string& place) { return !places.contains(place); };
  std::erase_if(finding.links, is_gone);
  std::erase_if(finding.hosts, is_gone);
  return finding;
}

void inherit_past(FleetFault& heir, const FleetFault& earlier) {
  heir.first_seen = std::min(heir.first_seen, earlier.first_seen);
  heir.sightings = std::max(heir.sightings, earlier.sightings + 1);
}

/// Another night may have had other links of the same switch or rail, and a check of any of them counts.
void keep_plain_witnesses(OpenFault& heir, std::vector<FaultWitness>& earlier) {
  if (heir.fault.finding.scope == Scope::path || !std::ranges::all_of(heir.witnesses, is_plain_witness)) {
    return;
  }
  std::unordered_set<std::string> known;
  for (const FaultWitness& witness : heir.witnesses) {
    known.insert(witness.fault.link);
  }
  for (FaultWitness& witness : earlier) {
    if (is_plain_witness(witness) && !known.contains(witness.fault.link)) {
      heir.witnesses.push_back(std::move(witness));
    }
  }
}

}  // namespace

/// A fault that is seen again lives on in its new finding.
void FaultBook::absorb_into(std::vector<OpenFault>& seen) {
  std::unordered_map<std::string, OpenFault*> heirs;
  std::unordered_map<std::string, FaultWitness*> witnesses;
  for (OpenFault& fresh : seen) {
    if (fresh.clearance != Clearance::each_witness) {
      heirs.emplace(whole_fault_key(fresh.fault.finding), &fresh);
      continue;
    }
    for (FaultWitness& witness : fresh.witnesses) {
      heirs.emplace(witness_key(witness), &fresh);
      witnesses.emplace(witness_key(witness), &witness);
    }
  }
  std::vector<OpenFault> others;
  for (OpenFault& open : open_) {
    const auto has_heir = [&](const std::string& key) {
      const auto heir = heirs.find(key);
      if (heir != heirs.end()) {
        inherit_past(heir->second->fault, open.fault);
      }
      return heir != heirs.end();
    };
    if (open.clearance == Clearance::each_witness) {
      const auto is_seen_again = [&](const FaultWitness& witness) {
        const std::string key = witness_key(witness);
        if (!has_heir(key)) {
          return false;
        }
        witnesses[key]->fault.readings |= witness.fault.readings;  // a run without root has not seen the light return
        return true;
      };
      if (std::erase_if(open.witnesses, is_seen_again) > 0) {
        open.fault.finding = narrowed_to(std::move(open.fault.finding), open.witnesses);
      }
      if (!open.witnesses.empty()) {
        others.push_back(std::move(open));
      }
    } else if (const std::string key = whole_fault_key(open.fault.finding); has_heir(key)) {
      keep_plain_witnesses(*heirs[key], open.witnesses);
    } else {
      others.push_back(std::move(open));
    }
  }
  open_ = std::move(others);
}

/// A small job often cannot tell a link from its partner or its leaf. Where another run has, the two are one fault.
void FaultBook::merge_unplaced_faults() {
  std::unordered_map<std::string, std::size_t> placed;  // by code and place
  const auto key = [](const Finding& finding, std::string_view place) {
    return fmt::format("{} {}", name_of(finding.code), place);
  };
  for (std::size_t at = 0; at < open_.size(); ++at) {
    const Finding& finding = open_[at].fault.finding;
    if (!finding.candidates.empty() || finding.scope == Scope::path) {
      continue;
    }
    const auto& places = !finding.links.empty() ? finding.links : finding.hosts;
    for (const std::string& place : places.empty() ? std::vector{finding.part.value_or("")} : places) {
      placed.emplace(key(finding, place), at);
    }
  }
  std::vector<bool> is_merged(open_.size());
  for (std::size_t at = 0; at < open_.size(); ++at) {
    const FleetFault& unplaced = open_[at].fault;
    for (const std::string_view candidate : unplaced.finding.candidates) {
      // A candidate may be a phrase, such as "the uplinks of switch leaf3-0".
      auto known = placed.find(key(unplaced.finding, candidate));
      known = known != placed.end() ? known
                                    : placed.find(key(unplaced.finding, candidate.substr(candidate.rfind(' ') + 1)));
      if (known != placed.end() && !is_merged[at]) {
        FleetFault& fault = open_[known->second].fault;
        fault.first_seen = std::min(fault.first_seen, unplaced.first_seen);
        fault.sightings += unplaced.sightings;
        is_merged[at] = true;
      }
    }
  }
  std::vector<OpenFault> kept;
  for (std::size_t at = 0; at < open_.size(); ++at) {
    if (!is_merged[at]) {
      kept.push_back(std::move(open_[at]));
    }
  }
  open_ = std::move(kept);
}

void FaultBook::note_cleared(FleetFault fault, RunIndex index) {
  clearing_runs_.insert(index);
  fault.cleared_by = index;
  fault.why_open.clear();
  cleared_.push_back(std::move(fault));
}

void FaultBook::test_each_witness(OpenFault& open, const SummaryView& view, RunIndex index) {
  std::vector<FaultWitness> passed;
  std::erase_if(open.witnesses, [&](const FaultWitness& witness) {
    Testimony testimony = testimony_of(witness, view);
    if (testimony.outcome == WitnessOutcome::passed) {
      passed.push_back(witness);
    } else if (testimony.outcome == WitnessOutcome::unproven) {
      open.fault.why_open = std::move(testimony.why);
    }
    return testimony.outcome == WitnessOutcome::passed;
  });
  if (passed.empty()) {
    return;
  }
  clearing_runs_.insert(index);
  FleetFault part = open.fault;
  part.finding = narrowed_to(std::move(part.finding), passed);
  open.fault.finding = narrowed_to(std::move(open.fault.finding), open.witnesses);
  // A finding that names only hosts is cleared for a host once all of that host's links have passed.
  std::erase_if(part.finding.hosts, [&](const std::string& host) {
    return part.finding.links.empty() && std::ranges::count(open.fault.finding.hosts, host) > 0;
  });
  if (!part.finding.links.empty() || !part.finding.hosts.empty()) {
    note_cleared(std::move(part), index);
  }
}

void FaultBook::add(const RunSummary& run, RunIndex index) {
  if (open_.empty() && std::ranges::count(run.result.findings, Severity::fault, &Finding::severity) == 0) {
    return;
  }
  const SummaryView view(run);
  std::vector<OpenFault> seen;
  for (const Finding& finding : run.result.findings) {
    if (finding.severity == Severity::fault) {
      seen.push_back(open_fault_for(view, finding, index));
    }
  }
  absorb_into(seen);
  std::vector<OpenFault> still_open;
  for (OpenFault& open : open_) {
    bool is_cleared = false;
    if (open.clearance == Clearance::each_witness) {
      test_each_witness(open, view, index);
      if (open.witnesses.empty()) {
        continue;
      }
    } else if (open.clearance != Clearance::switch_links) {
      is_cleared = passes_as_a_whole(open, view);
    } else if (test_switch_links(open, run)) {
      clearing_runs_.insert(index);
      is_cleared = open.switch_links.empty();
    }
    is_cleared ? note_cleared(std::move(open.fault), index) : still_open.push_back(std::move(open));
  }
  std::ranges::move(seen, std::back_inserter(still_open));
  open_ = std::move(still_open);
  if (!seen.empty()) {
    merge_unplaced_faults();
  }
}

void FaultBook::rename(const std::string& old_id, const std::string& id, const std::string& host) {
  for (OpenFault& open : open_) {
    Finding& finding = open.fault.finding;
    std::ranges::replace(finding.links, old_id, id);
    for (FaultWitness& witness : open.witnesses) {
      witness.fault.other_end = witness.fault.other_end == old_id ? id : witness.fault.other_end;
      if (witness.fault.link == old_id) {
        std::ranges::replace(finding.hosts, witness.host, host);
        witness.fault.link = id;
        witness.host = host;
      }
    }
  }
}

void FaultBook::forget(const std::set<std::string>& names) {
  const auto is_named = [&](const FaultWitness& witness) {
    return names.contains(witness.host) || names.contains(witness.fault.link);
  };
  std::vector<OpenFault> kept;
  for (OpenFault& open : open_) {
    Finding& finding = open.fault.finding;
    const bool lost_witnesses = std::erase_if(open.witnesses, is_named) > 0;
    const bool is_whole = (finding.hosts.empty() && finding.links.empty() &&
                           names.contains(finding.part.value_or(std::string(name_of(finding.scope))))) ||
                          std::ranges::any_of(open.switch_links, [&](const auto& id) { return names.contains(id); });
    if (is_whole || (lost_witnesses && (open.witnesses.empty() || open.clearance == Clearance::all_at_once))) {
      continue;
    }
    if (lost_witnesses) {
      finding = narrowed_to(std::move(finding), open.witnesses);
    }
    kept.push_back(std::move(open));
  }
  open_ = std::move(kept);
}

std::set<RunIndex> FaultBook::runs_that_matter() const {
  std::set<RunIndex> runs = clearing_runs_;
  for (const OpenFault& open : open_) {
    runs.insert(open.fault.last_seen);
  }
  for (const FleetFault& fault : cleared_) {
    if (fault.sightings > 1) {  // the test that cleared this sighting might not clear an earlier one
      runs.insert(fault.last_seen);
    }
  }
  return runs;
}

}  // namespace fabric_probe
