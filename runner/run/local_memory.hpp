#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "record/local_state.hpp"

namespace fabric_probe {

/// One node's state file, held against other calls for the life of this object. Every failure is only a warning.
class LocalMemory {
 public:
  /// The file is named for the host and the sysfs tree, since a home folder is often shared by a whole cluster.
  LocalMemory(const std::filesystem::path& folder, const std::string& host, const std::string& sysfs_root);
  ~LocalMemory();
  LocalMemory(const LocalMemory&) = delete;
  LocalMemory& operator=(const LocalMemory&) = delete;

  std::optional<LocalState> recall() const;
  void keep(const LocalState& state) const;

 private:
  std::filesystem::path file_;
  int lock_ = -1;
  std::optional<std::string> why_read_only_;
};

}  // namespace fabric_probe
