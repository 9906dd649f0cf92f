#include "runner/metrics_file.hpp"

#include <fmt/core.h>

#include "record/stored_files.hpp"
#include "reports/prometheus.hpp"
#include "runner/console.hpp"
#include "support/output_file.hpp"

namespace fabric_probe {

void export_metrics(const std::filesystem::path& file_or_folder, const RunResult& result,
                    std::optional<Profile> profile) {
  std::filesystem::path file = file_or_folder;
  if (std::error_code unreachable; is_directory(file, unreachable)) {
    file /= fmt::format("fabric-probe-{}{}.prom", metrics_profile(result, profile),
                        result.source == Source::simulated ? "-simulated" : "");
  }
  try {
    write_atomically(file, [&](std::ostream& out) { write_metrics(out, result, profile); });
  } catch (const std::system_error& error) {
    print_warning(fmt::format("cannot save the metrics in {}: {}", file.string(), error.code().message()));
  }
}

}  // namespace fabric_probe
