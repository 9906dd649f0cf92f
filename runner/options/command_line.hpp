#pragma once

#include <cstddef>
#include <functional>
#include <initializer_list>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "runner/commands/command.hpp"

namespace fabric_probe {

struct Flag {
  std::string name;        // without the dashes
  std::string value_name;  // empty for a switch
  std::string help;
  bool repeatable = false;
};

/// What one command accepts, and its help. Every command also has --help.
struct CommandSyntax {
  std::string name;  // "fabric-probe report"
  std::string usage;
  std::string summary;
  std::vector<Flag> flags;
  std::size_t most_operands = 0;
  std::string examples;

  /// Appends groups of the flags that several commands share.
  void add_flags(std::initializer_list<std::vector<Flag>> groups);
};

class CommandLine {
 public:
  /// Throws InputError, naming the flag. With --help anywhere, nothing else is looked at.
  CommandLine(const CommandSyntax& syntax, Arguments arguments);

  static bool asks_for_help(Arguments arguments);

  bool wants_help() const { return has("help"); }
  bool has(std::string_view flag) const { return values_.contains(flag); }
  std::optional<std::string> value(std::string_view flag) const;
  std::vector<std::string> values(std::string_view flag) const;
  const std::vector<std::string>& operands() const { return operands_; }

 private:
  std::map<std::string, std::vector<std::string>, std::less<>> values_;
  std::vector<std::string> operands_;
};

std::string help_text(const CommandSyntax& syntax);

}  // namespace fabric_probe
