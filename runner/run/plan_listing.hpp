#pragma once

#include <iosfwd>

#include "runner/coordinator.hpp"

// What --dry-run prints.

namespace fabric_probe {

/// A large plan lists only its rails, kinds of exclusion and rounds, unless `all` is set.
void write_plan_table(std::ostream& out, const ProbePlan& plan, bool all);
void write_plan_json(std::ostream& out, const ProbePlan& plan);

}  // namespace fabric_probe
