#include "runner/version.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <vector>

#include "probes/hardware_node.hpp"
#include "record/stored/file_format.hpp"
#include "runner/mpi/mpi_library.hpp"
#include "runner/options/format.hpp"

namespace fabric_probe {
namespace {

/// Under a launcher, the library that the probe would load; else the modules that are installed.
std::string mpi_support() {
  if (const Launcher launcher = this_launch().launcher; launcher != Launcher::none) {
    try {
      const MpiLibrary library = load_mpi_library(launcher);
      return fmt::format("{}, from {}", library.name, library.file.string());
    } catch (const MpiUnavailable& error) {
      return error.what();
    }
  }
  const std::vector<std::string> modules = installed_mpi_modules();
  return modules.empty() ? "no module is installed" : fmt::format("modules for {}", fmt::join(modules, " and "));
}

}  // namespace

std::string version_text() {
  std::vector<std::string_view> formats;
  formats.reserve(result_formats.size());
  for (const Format format : result_formats) {
    formats.push_back(name_of(format));
  }
  return fmt::format(
      "fabric-probe {}\n"
      "transport:    RDMA write over RC, by libibverbs (InfiniBand, RoCE)\n"
      "GPU memory:   {}\n"
      "MPI:          {}\n"
      "formats:      {}\n"
      "stored forms: journal {}, baseline {}\n",
      FABRIC_PROBE_VERSION,
      built_with_gpu_support() ? "dma-buf and peermem; the CUDA driver is loaded where there is one"
                               : "no: built without the CUDA Toolkit",
      mpi_support(), fmt::join(formats, ", "), stored::journal_format.version, stored::baseline_format.version);
}

}  // namespace fabric_probe
