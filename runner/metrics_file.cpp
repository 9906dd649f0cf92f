#include "runner/metrics_file.hpp"

#include <fmt/format.h>

#include "record/stored_files.hpp"
#include "reports/history.hpp"
#include "reports/prometheus.hpp"
#include "runner/console.hpp"
#include "support/output_file.hpp"

namespace fabric_probe {
namespace {

void replace_metrics_file(const std::filesystem::path& file_or_folder, const RunResult& result,
                          std::optional<Profile> profile, const std::function<void(std::ostream&)>& write) {
  std::filesystem::path file = file_or_folder;
  if (std::error_code unreachable; is_directory(file, unreachable)) {
    file /= fmt::format("fabric-probe-{}{}.prom", metrics_profile(result, profile),
                        result.source == Source::simulated ? "-simulated" : "");
  }
  try {
    write_atomically(file, write);
  } catch (const std::system_error& error) {
    print_warning(fmt::format("cannot save the metrics in {}: {}", file.string(), error.code().message()));
  }
}

}  // namespace

void export_metrics(const std::filesystem::path& file_or_folder, const RunResult& result,
                    std::optional<Profile> profile) {
  replace_metrics_file(file_or_folder, result, profile,
                       [&](std::ostream& out) { write_metrics(out, result, profile); });
}

void export_metrics(const std::filesystem::path& file_or_folder, const History& history) {
  replace_metrics_file(file_or_folder, history.result, std::nullopt,
                       [&](std::ostream& out) { write_history_metrics(out, history); });
}

}  // namespace fabric_probe
