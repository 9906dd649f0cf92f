#pragma once

#include "runner/commands/command.hpp"

namespace fabric_probe {

/// Runs the command that the words name, and turns every error into a message and an exit code.
ExitCode run_program(Arguments arguments);

}  // namespace fabric_probe
