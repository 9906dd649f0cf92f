#pragma once

#include "runner/mpi/farewell.hpp"
#include "runner/mpi/node_worker.hpp"
#include "runner/run/stop_signal.hpp"

// What the ranks other than the first do.

namespace fabric_probe {

/// The first rank writes to every node at least this often.
inline constexpr Seconds heartbeat_interval{5};

/// A node's leader: answers the first rank until dismissed. Returns nothing after `silence_limit` of silence.
std::optional<Farewell> serve_first_rank(Mailbox& mailbox, NodeWorker& worker, StopFlag& stop,
                                         Seconds silence_limit = 12 * heartbeat_interval);

/// A surplus rank: sleeps until its leader dismisses it.
Farewell sleep_until_dismissed(Mailbox& mailbox, Rank leader, const StopFlag& stop);

}  // namespace fabric_probe
