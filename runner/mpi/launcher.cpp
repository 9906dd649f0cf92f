#include "runner/mpi/launcher.hpp"

#include <array>
#include <utility>

#include "support/text.hpp"

namespace fabric_probe {

Launch launch_in(const Environment& environment) {
  const auto number = [&](const char* name) -> std::optional<int> {
    const auto found = environment.find(name);
    const auto value = found == environment.end() ? std::nullopt : parse_unsigned(found->second);
    return value ? std::optional(static_cast<int>(*value)) : std::nullopt;
  };
  // Innermost launcher first: mpirun inside a Slurm job inherits Slurm's variables.
  constexpr auto rank_and_count = std::to_array<std::pair<const char*, const char*>>({
      {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
      {"PMI_RANK", "PMI_SIZE"},
      {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
  });
  for (const auto& [rank, count] : rank_and_count) {
    if (number(rank) && number(count)) {
      return {*number(rank), number(count)};
    }
  }
  if (const auto rank = number("PMIX_RANK")) {
    return {*rank, std::nullopt};
  }
  return {};
}

Launch this_launch() {
  return launch_in(process_environment());
}

}  // namespace fabric_probe
