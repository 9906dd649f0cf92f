#pragma once

#include <filesystem>
#include <span>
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
  MpiUnavailable(const std::string& message, std::filesystem::path folder)
      : std::runtime_error(message), folder_(std::move(folder)) {}

  /// Of the file that would not load. Empty for any other cause.
  const std::filesystem::path& folder() const { return folder_; }

 private:
  std::filesystem::path folder_;
};

/// The one that suits the launcher, loaded and not started. Throws MpiUnavailable.
MpiLibrary load_mpi_library(Launcher launcher);

/// An MPI from conda or Spack brings its own rdma-core, and does not load beside the system's, which this program has
/// loaded. This then starts the program again with that MPI's folder first on LD_LIBRARY_PATH, and does not return.
/// Call it before any input is read.
void restart_if_mpi_needs_its_own_libraries(Launcher launcher, std::span<const std::string> arguments);

/// The ABIs whose modules are installed, each with its library's file name. Loads nothing.
std::vector<std::string> installed_mpi_modules();

}  // namespace fabric_probe
