#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "record/far_end.hpp"

namespace fabric_probe {

/// What lldpd has heard so far. Nothing is sent, and no frame is waited for.
class LldpNeighbours {
 public:
  /// Runs the first lldpcli in these colon-separated folders.
  explicit LldpNeighbours(std::string_view program_folders);

  /// The switch's name carries its id. A VLAN, or a bond of one port, has the neighbour of the interface below it.
  FarEndReading of_interface(const std::filesystem::path& sysfs_root, std::string interface) const;

 private:
  std::vector<Cable> cables_;
  std::string failure_;
};

}  // namespace fabric_probe
