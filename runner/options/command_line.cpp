#include "runner/options/command_line.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <boost/program_options/value_semantic.hpp>
#include <sstream>

#include "runner/options/values.hpp"
#include "support/input.hpp"

namespace fabric_probe {
namespace {

namespace po = boost::program_options;

po::options_description describe_flags(const CommandSyntax& syntax) {
  constexpr unsigned help_columns = 100;
  po::options_description description("Options", help_columns);
  for (const Flag& flag : syntax.flags) {
    if (flag.value_name.empty()) {
      description.add_options()(flag.name.c_str(), flag.help.c_str());
    } else {
      description.add_options()(flag.name.c_str(), po::value<std::string>()->value_name(flag.value_name),
                                flag.help.c_str());
    }
  }
  description.add_options()("help,h", "show this help");
  return description;
}

InputError unknown_flag(const CommandSyntax& syntax, std::string_view word) {
  const std::string_view flag = word.substr(0, word.find('='));
  std::vector<std::string> known{"--help"};
  for (const Flag& candidate : syntax.flags) {
    known.push_back("--" + candidate.name);
  }
  return {flag, fmt::format("unknown flag{} (see '{} --help')", suggest_nearest(flag, known), syntax.name)};
}

std::vector<po::option> split_into_flags(const CommandSyntax& syntax, Arguments arguments) {
  const po::options_description description = describe_flags(syntax);
  try {
    // An abbreviation that works today would break a script when a later version adds a flag.
    return po::command_line_parser(std::vector(arguments.begin(), arguments.end()))
        .options(description)
        .style(po::command_line_style::unix_style & ~po::command_line_style::allow_guessing)
        .allow_unregistered()
        .run()
        .options;
  } catch (const po::invalid_command_line_syntax& error) {
    const bool has_extra_value = error.kind() == po::invalid_syntax::extra_parameter;
    throw InputError(error.get_option_name(), has_extra_value ? "takes no value" : "needs a value");
  } catch (const po::error& error) {
    throw InputError(syntax.name, error.what());
  }
}

}  // namespace

void CommandSyntax::add_flags(std::initializer_list<std::vector<Flag>> groups) {
  for (const std::vector<Flag>& group : groups) {
    flags.insert(flags.end(), group.begin(), group.end());
  }
}

bool CommandLine::asks_for_help(Arguments arguments) {
  return std::ranges::any_of(arguments, [](const std::string& word) { return word == "--help" || word == "-h"; });
}

CommandLine::CommandLine(const CommandSyntax& syntax, Arguments arguments) {
  if (asks_for_help(arguments)) {
    values_["help"];
    return;
  }
  for (const po::option& option : split_into_flags(syntax, arguments)) {
    if (option.position_key >= 0) {
      operands_.push_back(option.value.front());
      continue;
    }
    const auto flag = std::ranges::find(syntax.flags, option.string_key, &Flag::name);
    if (flag == syntax.flags.end()) {
      throw unknown_flag(syntax, option.original_tokens.empty() ? option.string_key : option.original_tokens.front());
    }
    if (has(flag->name) && !flag->repeatable && !flag->value_name.empty()) {
      throw InputError("--" + flag->name, "given more than once");
    }
    // Boost would take the next flag for the value.
    if (std::ranges::any_of(option.value, [](const auto& text) { return text.empty() || text.starts_with("--"); })) {
      throw InputError("--" + flag->name, "needs a value");
    }
    auto& values = values_[flag->name];
    values.insert(values.end(), option.value.begin(), option.value.end());
  }
  if (operands_.size() > syntax.most_operands) {
    throw InputError(operands_[syntax.most_operands], fmt::format("unexpected word (see '{} --help')", syntax.name));
  }
}

std::optional<std::string> CommandLine::value(std::string_view flag) const {
  const std::vector<std::string> given = values(flag);
  return given.empty() ? std::nullopt : std::optional(given.back());
}

std::vector<std::string> CommandLine::values(std::string_view flag) const {
  const auto found = values_.find(flag);
  return found == values_.end() ? std::vector<std::string>() : found->second;
}

std::string help_text(const CommandSyntax& syntax) {
  std::ostringstream text;
  text << "Usage: " << syntax.usage << "\n\n" << syntax.summary << "\n\n" << describe_flags(syntax);
  if (!syntax.examples.empty()) {
    text << "\nExamples:\n" << syntax.examples << '\n';
  }
  // Boost leaves a blank at the end of each line that it wraps.
  std::string help = text.str();
  for (std::size_t at = help.find(" \n"); at != std::string::npos; at = help.find(" \n", at)) {
    help.erase(at, 1);
  }
  return help;
}

}  // namespace fabric_probe
