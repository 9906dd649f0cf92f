#pragma once

#include <array>
#include <iosfwd>
#include <string>
#include <vector>

#include "record/decisions.hpp"

namespace fabric_probe {

enum class SlurmAnswer { exclude, reason, drain };
constexpr auto spellings(SlurmAnswer) {
  return std::array{"exclude", "reason", "drain"};
}

/// Writes nothing where no host is excluded. Returns warnings for the person: what was left out, and why.
std::vector<std::string> write_slurm_answer(std::ostream& out, const RunResult& result,
                                            const SchedulingDecision& decision, SlurmAnswer answer);

}  // namespace fabric_probe
