#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace fabric_probe {

/// In the order that they are tried.
std::vector<std::filesystem::path> default_config_files();

/// Holds the runs, the default baseline and the port history. Absent for a user with no home.
std::optional<std::filesystem::path> state_folder();
/// For help, from which the manual page is made: where that is without XDG_STATE_HOME, starting with "~/".
std::string usual_state_folder();

/// Replaces a leading "~/", as a shell would.
std::filesystem::path expand_home(std::string_view path);

}  // namespace fabric_probe
