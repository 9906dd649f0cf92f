#pragma once

#include <optional>

#include "record/units.hpp"

namespace fabric_probe {

/// Where the time before a run's first flow went.
struct StartUpTimes {
  std::optional<Seconds> mpi;        // on the first rank; the run's clock starts after it
  std::optional<Seconds> discovery;  // of all nodes, with the next two
  std::optional<Seconds> adapters;   // the slowest node's, to open them and register host memory
  std::optional<Seconds> gpus;       // the slowest node's, after that, to make CUDA contexts and register their memory
  std::optional<Seconds> counters;   // the opening snapshot
};

}  // namespace fabric_probe
