#pragma once

#include <span>
#include <string>

namespace fabric_probe {

enum class ExitCode { healthy = 0, suspect = 1, fault = 2, incomplete = 3, usage = 64 };

/// The words after the command's name. Commands throw InputError for bad usage.
using Arguments = std::span<const std::string>;

ExitCode probe_command(Arguments arguments);
ExitCode local_command(Arguments arguments);
ExitCode topology_command(Arguments arguments);
ExitCode report_command(Arguments arguments);
ExitCode baseline_command(Arguments arguments);
ExitCode history_command(Arguments arguments);
ExitCode optics_command(Arguments arguments);
ExitCode switches_command(Arguments arguments);
ExitCode ticket_command(Arguments arguments);
ExitCode triage_command(Arguments arguments);

}  // namespace fabric_probe
