#include "runner/mpi/launcher.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <fstream>

#include "support/text.hpp"

namespace fabric_probe {
namespace {

struct LauncherVariables {
  const char* rank;
  const char* ranks;
  Launcher launcher;
};

/// The nearest ancestor that is an MPI's own launcher or daemon. Wrappers may stand in between.
std::optional<std::filesystem::path> launching_program() {
  constexpr int most_generations = 8;
  constexpr auto names = std::to_array<std::string_view>({"orted", "orterun", "prted", "prte", "hydra_pmi_proxy"});
  pid_t id = getppid();
  for (int generation = 0; generation < most_generations && id > 1; ++generation) {
    const std::filesystem::path process = "/proc/" + std::to_string(id);
    std::error_code unreadable;
    std::filesystem::path program = read_symlink(process / "exe", unreadable);
    if (std::ranges::count(names, program.filename().string()) > 0) {
      return program;
    }
    id = 0;
    std::ifstream status(process / "status");
    for (std::string line; std::getline(status, line);) {
      if (constexpr std::string_view key = "PPid:"; line.starts_with(key)) {
        id = static_cast<pid_t>(parse_unsigned(trim(std::string_view(line).substr(key.size()))).value_or(0));
      }
    }
  }
  return std::nullopt;
}

}  // namespace

Launch launch_in(const Environment& environment) {
  const auto number = [&](const char* name) -> std::optional<int> {
    const auto found = environment.find(name);
    const auto value = found == environment.end() ? std::nullopt : parse_unsigned(found->second);
    return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
  };
  // Innermost launcher first: mpirun inside a Slurm job inherits Slurm's variables.
  const auto launchers = std::to_array<LauncherVariables>({
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", Launcher::open_mpi},
      {"MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE", Launcher::mpich},
      {"PMI_RANK", "PMI_SIZE", environment.contains("MPI_LOCALRANKID") ? Launcher::mpich : Launcher::pmi},
      {"PMI_ID", "PMI_SIZE", Launcher::mpich},  // Hydra with -pmi-port
  });
  for (const auto& [rank, ranks, launcher] : launchers) {
    if (number(rank)) {
      return {*number(rank), number(ranks), launcher};
    }
  }
  // A batch script has SLURM_PROCID too, but is no step.
  if (number("SLURM_PROCID") && number("SLURM_STEP_NUM_TASKS")) {
    return {*number("SLURM_PROCID"), number("SLURM_STEP_NUM_TASKS"), Launcher::other};
  }
  if (const auto rank = number("PMIX_RANK")) {
    return {*rank, std::nullopt, Launcher::other};
  }
  return {};
}

Launch this_launch() {
  return launch_in(process_environment());
}

std::optional<std::filesystem::path> mpi_prefix(const Environment& environment) {
  if (const auto program = launching_program()) {
    return program->parent_path().parent_path();
  }
  const auto path = environment.find("PATH");
  if (path == environment.end()) {
    return std::nullopt;
  }
  for (const std::filesystem::path folder : split(path->second, ':')) {
    std::error_code absent;
    const std::filesystem::path program = canonical(folder / "mpirun", absent);
    if (folder.is_absolute() && !absent) {
      return program.parent_path().parent_path();
    }
  }
  return std::nullopt;
}

}  // namespace fabric_probe
