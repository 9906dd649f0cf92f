#include "runner/options/places.hpp"

#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

namespace fabric_probe {
namespace {

constexpr const char* state_below_home = ".local/state";

/// The XDG specification says to ignore a relative path.
std::optional<std::filesystem::path> absolute_path_in(const char* variable) {
  const char* const value = std::getenv(variable);
  return value != nullptr && value[0] == '/' ? std::optional<std::filesystem::path>(value) : std::nullopt;
}

std::optional<std::filesystem::path> home_folder() {
  if (auto home = absolute_path_in("HOME")) {
    return home;
  }
  const passwd* const user = getpwuid(geteuid());  // schedulers start prologs with no HOME
  return user != nullptr && user->pw_dir[0] == '/' ? std::optional<std::filesystem::path>(user->pw_dir) : std::nullopt;
}

std::optional<std::filesystem::path> xdg_folder(const char* variable, const char* below_home) {
  if (const auto base = absolute_path_in(variable)) {
    return *base / "fabric-probe";
  }
  const auto home = home_folder();
  return home ? std::optional(*home / below_home / "fabric-probe") : std::nullopt;
}

}  // namespace

std::vector<std::filesystem::path> default_config_files() {
  std::vector<std::filesystem::path> files;
  if (const auto folder = xdg_folder("XDG_CONFIG_HOME", ".config")) {
    files.push_back(*folder / "fabric-probe.conf");
  }
  files.emplace_back("/etc/fabric-probe/fabric-probe.conf");
  return files;
}

std::optional<std::filesystem::path> state_folder() {
  return xdg_folder("XDG_STATE_HOME", state_below_home);
}

std::string usual_state_folder() {
  return std::string("~/") + state_below_home + "/fabric-probe";
}

std::filesystem::path expand_home(std::string_view path) {
  const auto home = path.starts_with("~/") ? home_folder() : std::nullopt;
  return home ? *home / path.substr(2) : std::filesystem::path(path);
}

}  // namespace fabric_probe
