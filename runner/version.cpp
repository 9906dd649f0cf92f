#include "runner/version.hpp"

#include <fmt/format.h>
#include <mpi.h>

#include <array>
#include <vector>

#include "probes/hardware_node.hpp"
#include "record/stored/file_format.hpp"
#include "runner/options/format.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

/// The one that was loaded. MPI allows this call before it is started.
std::string mpi_library_name() {
  std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
  int length = 0;
  if (MPI_Get_library_version(text.data(), &length) != MPI_SUCCESS) {
    return "unknown";
  }
  const std::string_view description = text.data();
  return std::string(trim(description.substr(0, description.find_first_of(",\n"))));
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
      mpi_library_name(), fmt::join(formats, ", "), stored::journal_format.version, stored::baseline_format.version);
}

}  // namespace fabric_probe
