#pragma once

#include <string>
#include <vector>

#include "triage/job.hpp"

// Failures as edges from the host that reported one to the peer that it named.

namespace fabric_probe::logs {

/// The peer's host, else its address; empty where the line names none.
const std::string& peer_end(const Clue& clue);

/// The peer's port where the logs give it; else the one on the reporter's rail, or at its place in NCCL's list.
std::string facing_port(const Job& job, const Clue& clue);

/// Removes from `failures` and returns those against a host that had itself failed in `explained`: a process takes
/// its queue pairs with it when it gives up. One list for each of `explained`, the earlier having the first claim.
std::vector<Clues> take_cascades(std::vector<Clues> explained, Clues& failures);

struct CommonEnd {
  std::string end;
  Clues failures;
  Clues cascade;
};

/// Removes from `failures` those that have an end in common. An end qualifies when it fails with two or more others,
/// and with more than any of them does; or when it is silent while they report.
std::vector<CommonEnd> take_common_ends(Clues& failures);

}  // namespace fabric_probe::logs
