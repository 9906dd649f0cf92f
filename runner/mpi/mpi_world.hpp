#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runner/mpi/mailbox.hpp"
#include "runner/mpi/mpi_library.hpp"

namespace fabric_probe {

struct RankNote {
  Rank rank = 0;
  std::string text;
};

/// The ranks of this job.
class World : public Mailbox {
 public:
  virtual Rank rank() const = 0;
  virtual int size() const = 0;

  // These two wait for other ranks, so they are for start-up only, under a watchdog.

  /// The first rank's text, on every rank.
  virtual std::string broadcast(std::string text) = 0;
  /// The note of each rank on this node, lowest rank first.
  virtual std::vector<RankNote> share_on_node(const std::string& note) = 0;

  /// Waits for every rank, so only for when all are known to be alive.
  virtual void finalise() = 0;
};

/// Starts MPI. Throws std::runtime_error where it cannot.
std::unique_ptr<World> start_mpi_world(const MpiLibrary& library);

/// A job of one process, which needs no MPI.
std::unique_ptr<World> make_lone_world();

}  // namespace fabric_probe
