#include "runner/run/saved_runs.hpp"

#include <fmt/format.h>

#include "record/stored_files.hpp"
#include "runner/console.hpp"
#include "runner/options/places.hpp"
#include "runner/run/run_folder.hpp"

namespace fabric_probe {

std::filesystem::path journal_of(const std::optional<std::string>& run) {
  if (!run) {
    const auto runs = default_runs_folder();
    if (const auto latest = runs ? latest_run(*runs) : std::nullopt) {
      return journal_in(*latest);
    }
    throw InputError(runs.value_or("RUN").string(),
                     "no saved run is there; name a run's folder, or make one with 'mpirun fabric-probe --per-link'");
  }
  const std::filesystem::path path = *run;
  std::error_code unreachable;
  if (!is_directory(path, unreachable)) {
    const bool stands_for_its_run =
        path.filename() == result_name || path.filename() == page_name || path.filename() == journal_name;
    return stands_for_its_run ? journal_in(path.parent_path()) : path;
  }
  if (!exists(journal_in(path), unreachable) && !unreachable) {
    throw InputError(*run, fmt::format("is not a run's folder: it has no {}", journal_name));
  }
  return journal_in(path);
}

std::optional<std::filesystem::path> default_baseline_file(const Configuration& configuration) {
  if (configuration.baseline && configuration.baseline->text != "none") {
    return configuration.baseline->text;
  }
  const auto state = state_folder();
  return state ? std::optional(*state / "baseline.json") : std::nullopt;
}

std::optional<Baseline> read_named_baseline(const GivenValue& name) {
  if (name.text == "none") {
    return std::nullopt;
  }
  if (std::error_code unreachable; !std::filesystem::exists(name.text, unreachable) && !unreachable) {
    throw InputError(name.where, fmt::format("{} does not exist; 'fabric-probe baseline' writes one from a run made "
                                             "with '--baseline none'",
                                             name.text));
  }
  return read_baseline(name.text);
}

std::optional<Baseline> baseline_for(Source source, const Configuration& configuration) {
  if (configuration.baseline) {
    return read_named_baseline(*configuration.baseline);
  }
  const auto file = default_baseline_file(configuration);
  if (std::error_code unreachable; source != Source::measured || !file || !exists(*file, unreachable)) {
    return std::nullopt;
  }
  Baseline baseline = read_baseline(*file);
  if (baseline.source != Source::measured) {
    print_warning(
        fmt::format("{} is {}, and is not used for measured hardware", file->string(), name_of(baseline.source)));
    return std::nullopt;
  }
  return baseline;
}

}  // namespace fabric_probe
