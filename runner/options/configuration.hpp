#pragma once

#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "record/settings.hpp"
#include "record/thresholds.hpp"
#include "runner/options/command_line.hpp"
#include "runner/options/config_file.hpp"

namespace fabric_probe {

/// Flags over the config file over the profile.
struct Configuration {
  ProbeSettings probe;
  bool seed_chosen = false;
  Thresholds thresholds;
  std::optional<GivenValue> baseline;   // a file, or "none"; absent where nobody named one
  std::vector<GivenValue> fabric_maps;  // files to join, or "none"
  std::optional<GivenValue> node_name_map;
  std::optional<std::filesystem::path> metrics;
  std::optional<std::filesystem::path> site_runs;
  std::optional<std::chrono::days> compress_after;  // absent: never
};

/// The flags with these names: "config", "link", or any key of the config file's [probe] section.
std::vector<Flag> setting_flags(std::initializer_list<std::string_view> names);

/// The file that --config names, else the first that exists in the usual places, else an empty one.
ConfigFile find_config_file(const CommandLine& line);

/// `thresholds` holds wherever neither the file nor a flag says otherwise. Throws InputError.
Configuration configure(const CommandLine& line, const ConfigFile& file, const Thresholds& thresholds = {});

inline Configuration configure(const CommandLine& line) {
  return configure(line, find_config_file(line));
}

}  // namespace fabric_probe
