#pragma once

#include <string>

namespace fabric_probe {

/// The version, then one line for each thing that depends on how and where the program was built.
std::string version_text();

}  // namespace fabric_probe
