#pragma once

#include <span>

#include "runner/commands/command.hpp"
#include "runner/mpi/mailbox.hpp"

namespace fabric_probe {

/// How every rank ends.
struct Farewell {
  ExitCode code = ExitCode::incomplete;
  bool together = false;  // all ranks are alive, so MPI can be finalised
};

std::optional<Farewell> farewell_in(const Letter& letter);

/// Gives the letters a moment to leave; one to a frozen rank never does.
void pass_on(Mailbox& mailbox, std::span<const Rank> ranks, Farewell farewell);

}  // namespace fabric_probe
