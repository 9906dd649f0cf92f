#pragma once

#include <optional>

#include "topology/discover.hpp"

namespace fabric_probe {

/// What mpirun or srun says of this process, known without starting MPI.
struct Launch {
  int rank = 0;
  std::optional<int> ranks = 1;  // absent where a launcher started us and does not say

  bool is_first() const { return rank == 0; }
  bool may_have_peers() const { return ranks != 1; }
};

Launch launch_in(const Environment& environment);
Launch this_launch();

}  // namespace fabric_probe
