#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "runner/options/values.hpp"

namespace fabric_probe {

enum class ConfigSection { probe, gpus, thresholds };
constexpr auto spellings(ConfigSection) {
  return std::array{"probe", "gpus", "thresholds"};
}

struct ConfigEntry {
  ConfigSection section = ConfigSection::probe;
  std::string key;  // lower case, with "-" for "_"
  GivenValue value;
};

/// The lines of a config file, with no meaning given to them yet.
struct ConfigFile {
  std::filesystem::path path;
  std::vector<ConfigEntry> entries;
};

/// Both throw InputError, naming the file, line and cause.
ConfigFile read_config_file(const std::filesystem::path& file);
ConfigFile parse_config_file(std::string_view text, const std::filesystem::path& file);

}  // namespace fabric_probe
