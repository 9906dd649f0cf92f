#pragma once

#include <string_view>

namespace fabric_probe::stored {

/// The "format" and "version" that open a file. New keys keep the version; raise it only where an older release
/// would misread the file, and keep reading the earlier ones.
struct FileFormat {
  std::string_view name;
  int version = 1;
};

inline constexpr FileFormat journal_format{"fabric-probe-journal", 1};
inline constexpr FileFormat baseline_format{"fabric-probe-baseline", 1};
inline constexpr FileFormat summary_format{"fabric-probe-summary", 1};
inline constexpr FileFormat port_history_format{"fabric-probe-port-history", 1};

}  // namespace fabric_probe::stored
