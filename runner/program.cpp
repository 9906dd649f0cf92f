#include "runner/program.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <iostream>

#include "runner/console.hpp"
#include "runner/mpi/mpi_library.hpp"
#include "runner/mpi/ranks.hpp"
#include "runner/options/values.hpp"
#include "runner/version.hpp"
#include "support/error_text.hpp"

namespace fabric_probe {
namespace {

struct NamedCommand {
  std::string_view name;
  std::string_view operands;
  std::string_view job;
  ExitCode (*run)(Arguments);
  bool about_this_node = false;  // so that under a launcher every rank runs it, not only the first
};

constexpr auto named_commands = std::to_array<NamedCommand>({
    {"local", "", "check this node, without traffic", local_command, true},
    {"topology", "[--from XML]", "show the GPU-to-HCA map of this node, or of a file", topology_command, true},
    {"report", "[RUN]", "judge a saved run again, or another tool's results", report_command},
    {"baseline", "[RUN...]", "approve runs as known-good", baseline_command},
    {"history", "[DIR]", "show trends over the runs in a folder", history_command},
    {"optics", "FILE", "judge saved mlxlink or ethtool output, or an EEPROM dump", optics_command},
    {"switches", "[FILE]", "judge the cables on switch ports by their counters", switches_command},
    {"ticket", "[RUN] --link ID", "gather the evidence for an RMA or support ticket", ticket_command},
    {"triage", "LOG...", "from a failed job's logs to the links worth probing", triage_command},
});

std::string program_help() {
  constexpr std::string_view row = "  {:<37}{}\n";
  std::string text =
      "fabric-probe finds the bad RDMA link in a GPU cluster, and names the part and the direction.\n\nCommands:\n";
  text += fmt::format(row, "mpirun fabric-probe --per-link", "probe every link of the job's nodes");
  for (const NamedCommand& command : named_commands) {
    text += fmt::format(row, fmt::format("fabric-probe {} {}", command.name, command.operands), command.job);
  }
  text += fmt::format(row, "fabric-probe COMMAND --help", "show a command's options");
  text += fmt::format(row, "fabric-probe --version", "show the version");
  return text + "\nExit codes: 0 healthy, 1 suspect, 2 confirmed fault, 3 incomplete, 64 bad usage or input.\n\n" +
         help_text(probe_syntax());
}

/// Under a launcher the first rank alone speaks, and its exit code is the job's.
ExitCode refuse_command(Arguments arguments, const Launch& launch) {
  if (!launch.is_first()) {
    return ExitCode::healthy;
  }
  if (arguments.empty()) {
    std::cerr << program_help();
    return ExitCode::usage;
  }
  std::vector<std::string> known{"--per-link"};
  for (const NamedCommand& command : named_commands) {
    known.emplace_back(command.name);
  }
  throw InputError(arguments.front(), fmt::format("unknown command{} (see 'fabric-probe --help')",
                                                  suggest_nearest(arguments.front(), known)));
}

/// As `head` does, which is no error of ours.
bool reader_has_left() {
  pollfd output{.fd = STDOUT_FILENO};
  return poll(&output, 1, 0) == 1 && (output.revents & (POLLERR | POLLHUP)) != 0;
}

ExitCode dispatch_command(Arguments arguments) {
  const Launch launch = this_launch();
  const std::string_view first = arguments.empty() ? std::string_view() : arguments.front();
  const bool wants_help = first == "help" || first == "--help" || first == "-h";
  const std::string_view name = wants_help && arguments.size() > 1 ? arguments[1] : first;
  if (const auto* const command = std::ranges::find(named_commands, name, &NamedCommand::name);
      command != named_commands.end()) {
    const std::vector<std::string> help{"--help"};
    const Arguments rest = wants_help ? help : arguments.subspan(1);
    const bool speaks = launch.is_first() || (command->about_this_node && !CommandLine::asks_for_help(rest));
    return speaks ? command->run(rest) : ExitCode::healthy;
  }
  const bool wants_version = std::ranges::count(arguments, "--version") > 0;
  if (!wants_help && (wants_version ? launch.launcher != Launcher::none : launch.may_have_peers())) {
    restart_if_mpi_needs_its_own_libraries(launch.launcher, arguments);
  }
  if (wants_help || wants_version) {
    std::cout << (!launch.is_first() ? "" : wants_help ? program_help() : version_text());
    return ExitCode::healthy;
  }
  return first.starts_with('-') ? probe_command(arguments) : refuse_command(arguments, launch);
}

}  // namespace

ExitCode run_program(Arguments arguments) {
  try {
    const ExitCode code = dispatch_command(arguments);
    if (!std::cout.flush() && !reader_has_left()) {
      print_error("standard output could not be written in full");
      return code == ExitCode::healthy ? ExitCode::incomplete : code;
    }
    return code;
  } catch (const InputError& error) {
    print_error(error.what());
    return ExitCode::usage;
  } catch (const std::exception& error) {
    print_error(error_text(error));
    return ExitCode::incomplete;
  }
}

}  // namespace fabric_probe
