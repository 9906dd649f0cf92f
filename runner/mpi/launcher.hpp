#pragma once

#include <filesystem>
#include <optional>

#include "topology/discover.hpp"

namespace fabric_probe {

enum class Launcher {
  none,
  open_mpi,  // its mpirun
  mpich,     // Hydra, which is also Intel MPI's mpirun, or MVAPICH's mpirun_rsh
  pmi,       // such as srun --mpi=pmi2, which suits MPICH, and an Open MPI 4 that was built for it
  other      // such as srun --mpi=pmix, which suits Open MPI, and an MPICH that was built for it
};

/// What mpirun or srun says of this process, known without starting MPI.
struct Launch {
  int rank = 0;
  std::optional<int> ranks = 1;  // absent where a launcher started us and does not say
  Launcher launcher = Launcher::none;

  bool is_first() const { return rank == 0; }
  bool may_have_peers() const { return ranks != 1; }
};

Launch launch_in(const Environment& environment);
Launch this_launch();

/// Where the MPI that the user means is installed: that of the launcher's process on this node, else that of the
/// mpirun on the PATH.
std::optional<std::filesystem::path> mpi_prefix(const Environment& environment);

}  // namespace fabric_probe
