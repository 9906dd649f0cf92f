#pragma once

#include <array>
#include <iosfwd>
#include <string>
#include <vector>

#include "record/result.hpp"

namespace fabric_probe {

enum class SlurmAnswer { exclude, reason, drain };
constexpr auto spellings(SlurmAnswer) {
  return std::array{"exclude", "reason", "drain"};
}

/// Speaks only of confirmed faults that lie in a host, and writes nothing where there is none. Returns warnings for
/// the person: what was left out, and why.
std::vector<std::string> write_slurm_answer(std::ostream& out, const RunResult& result, SlurmAnswer answer);

}  // namespace fabric_probe
