#pragma once

#include <string>
#include <vector>

namespace fabric_probe {

/// A command line for a POSIX shell, in which every word stays one word and none is expanded.
std::string shell_words(const std::vector<std::string>& words);

}  // namespace fabric_probe
