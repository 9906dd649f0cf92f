#include "runner/options/config_file.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

namespace fabric_probe {
namespace {

constexpr std::size_t config_limit_bytes = mebibyte;

/// A comment starts a line or follows a blank, outside quotes, so that a path may hold either mark.
std::string_view without_config_comment(std::string_view line) {
  bool quoted = false;
  for (std::size_t at = 0; at < line.size(); ++at) {
    quoted ^= line[at] == '"';
    const bool after_blank = at == 0 || line[at - 1] == ' ' || line[at - 1] == '\t';
    if ((line[at] == '#' || line[at] == ';') && after_blank && !quoted) {
      return line.substr(0, at);
    }
  }
  return line;
}

/// Lines pasted from a web page have no-break spaces.
std::string with_plain_spaces(std::string_view line) {
  constexpr std::string_view no_break_space = "\u00A0";
  std::string plain;
  for (; !line.empty(); line.remove_prefix(line.starts_with(no_break_space) ? no_break_space.size() : 1)) {
    plain += line.starts_with(no_break_space) ? ' ' : line.front();
  }
  return plain;
}

std::string_view without_config_quotes(std::string_view value) {
  const bool quoted = value.size() >= 2 && value.front() == value.back() && (value[0] == '"' || value[0] == '\'');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

// Boost's reader of this syntax is not used: it knows no line numbers, and cuts a value at any '#'.
ConfigEntry parse_config_line(std::string_view line, ConfigSection section, const std::string& where) {
  const std::size_t equals = line.find('=');
  if (equals == std::string_view::npos || equals == 0) {
    throw GivenValue{where, std::string(line)}.is_not("'key = value' or '[section]'");
  }
  std::string key = to_lower(trim(line.substr(0, equals)));
  std::ranges::replace(key, '_', '-');
  GivenValue value{fmt::format("{}: {:.60}", where, printable(key)),
                   std::string(without_config_quotes(trim(line.substr(equals + 1))))};
  if (value.text.empty()) {
    throw InputError(value.where, "needs a value");
  }
  return {section, std::move(key), std::move(value)};
}

}  // namespace

ConfigFile read_config_file(const std::filesystem::path& file) {
  return parse_config_file(read_text(file, config_limit_bytes), file);
}

ConfigFile parse_config_file(std::string_view text, const std::filesystem::path& file) {
  ConfigFile config{.path = file};
  ConfigSection section = ConfigSection::probe;
  std::map<std::pair<ConfigSection, std::string>, std::size_t> line_of_key;
  std::size_t number = 0;
  for (const std::string_view raw_line : split(text, '\n')) {
    ++number;
    if (raw_line.find('\0') != std::string_view::npos) {
      throw InputError(file.string(), number, "holds binary data, not text");
    }
    const std::string line(trim(without_config_comment(with_plain_spaces(raw_line))));
    if (line.empty()) {
      continue;
    }
    const std::string where = fmt::format("{}:{}", file.string(), number);
    if (line.starts_with('[') && line.ends_with(']')) {
      const std::string name(trim(std::string_view(line).substr(1, line.size() - 2)));
      section = GivenValue{where + ": section", name}.choice<ConfigSection>();
      continue;
    }
    const ConfigEntry& entry = config.entries.emplace_back(parse_config_line(line, section, where));
    if (const auto [first, is_new] = line_of_key.try_emplace({section, entry.key}, number);
        !is_new && entry.key != "fabric-map") {  // maps are joined
      throw InputError(entry.value.where, fmt::format("already set on line {}", first->second));
    }
  }
  return config;
}

}  // namespace fabric_probe
