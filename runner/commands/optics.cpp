#include <iostream>

#include "diagnosis/optics/optics.hpp"
#include "probes/phy/saved_reading.hpp"
#include "runner/commands/command.hpp"
#include "runner/options/configuration.hpp"
#include "runner/print_result.hpp"

namespace fabric_probe {
namespace {

CommandSyntax optics_syntax() {
  CommandSyntax syntax{
      .name = "fabric-probe optics",
      .usage = "fabric-probe optics FILE [options]",
      .summary =
          "Judges one or more ports from saved output: mlxlink or mstlink (text or JSON), `ethtool -m`,\n"
          "`ethtool -S`, or a module's EEPROM (binary, a hex dump, or a folder of 128-byte pages).",
      .flags = output_flags(),
      .most_operands = 1,
      .examples =
          "  sudo mlxlink -d mlx5_3 -m -c > port.txt && fabric-probe optics port.txt\n"
          "  sudo ethtool -m eth2 | fabric-probe optics /dev/stdin --format json"};
  syntax.add_flags({setting_flags({"config"})});
  return syntax;
}

}  // namespace

ExitCode optics_command(Arguments arguments) {
  const CommandSyntax syntax = optics_syntax();
  const CommandLine line(syntax, arguments);
  if (line.wants_help()) {
    std::cout << help_text(syntax);
    return ExitCode::healthy;
  }
  if (line.operands().empty()) {
    throw InputError("optics", "needs a FILE (see 'fabric-probe optics --help')");
  }
  const OutputStyle style = chosen_style(line);
  const Thresholds limits = configure(line).thresholds;
  const std::filesystem::path path = line.operands().front();
  const std::string name = (path.has_filename() ? path : path.parent_path()).filename();
  return print_result(judge_saved_optics(read_saved_reading(path), name, limits), style);
}

}  // namespace fabric_probe
