#pragma once

#include <string>
#include <vector>

#include "diagnosis/history/proof.hpp"
#include "record/history.hpp"

// Which later tests clear a confirmed fault.

namespace fabric_probe {

/// A place whose later test bears on an open fault: a link, or a host where no link stands for the fault.
struct FaultWitness {
  std::string host;
  std::string switch_name;
  LinkStatus status = LinkStatus::untested;  // when the fault was seen
  EarlierFault fault;                        // its `link` is empty for a host
  int device_count = 0;                      // of that host
};

/// What clears a fault.
enum class Clearance {
  each_witness,    // each is cleared by itself, in any run
  all_at_once,     // the two ends of a path
  some_witnesses,  // enough of the links that a switch, rail or route harmed, in one run
  switch_links     // flows cross the cable, or each of its candidates
};

struct OpenFault {
  FleetFault fault;
  Clearance clearance = Clearance::each_witness;
  std::vector<FaultWitness> witnesses;
  std::vector<std::string> switch_links;  // those that have yet to pass
  Profile profile = Profile::prejob;      // of the run that last saw it
};

OpenFault open_fault_for(const SummaryView& view, const Finding& finding, RunIndex index);

/// It suffered in a way that any test of it would show again.
bool is_plain_witness(const FaultWitness& witness);
const std::string& place_of_witness(const FaultWitness& witness);

enum class WitnessOutcome { not_tested, passed, unproven };

struct Testimony {
  WitnessOutcome outcome = WitnessOutcome::not_tested;
  std::string why;  // it is unproven
};

Testimony testimony_of(const FaultWitness& witness, const SummaryView& view);

/// For `all_at_once` and `some_witnesses`. Notes why, where the run tested the fault's part and does not clear it.
bool passes_as_a_whole(OpenFault& open, const SummaryView& view);
/// Drops the switch links that passed, and returns whether there was one.
bool test_switch_links(OpenFault& open, const RunSummary& run);

}  // namespace fabric_probe
