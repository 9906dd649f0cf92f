#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "runner/mpi/launcher.hpp"

// The program links no MPI. It loads the site's library, and then the module that was compiled for that library's ABI.

struct MpiCalls;

namespace fabric_probe {

enum class MpiAbi { open_mpi, mpich };

/// It stays loaded until the process ends.
struct MpiLibrary {
  const MpiCalls* calls = nullptr;
  MpiAbi abi = MpiAbi::open_mpi;  // any that is not Open MPI counts as MPICH
  std::string name;               // its own, such as "Open MPI v4.1.4"
  std::filesystem::path file;
};

class MpiUnavailable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The one that suits the launcher, loaded and not started. Throws MpiUnavailable.
MpiLibrary load_mpi_library(Launcher launcher);

/// The ABIs whose modules are installed, each with its library's file name. Loads nothing.
std::vector<std::string> installed_mpi_modules();

}  // namespace fabric_probe
