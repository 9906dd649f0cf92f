#pragma once

#include <memory>
#include <string>
#include <vector>

#include "record/far_end.hpp"
#include "record/inventory.hpp"

namespace fabric_probe {

/// Where the far ends are asked for. Tests name their own.
struct FarEndSources {
  std::string sysfs_root = "/sys";
  std::string program_folders = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
};

/// The other ends of one node's cables: from the switch on InfiniBand, and from lldpd on Ethernet.
class FarEnds {
 public:
  /// Knows of none.
  FarEnds() = default;
  /// Asks for all rail ports at once, and sets their `neighbour`. Never fails.
  FarEnds(NodeInventory& node, const FarEndSources& sources);

  /// For a snapshot of the port as it is `now`; null where there is nobody to ask. Thread-safe.
  std::shared_ptr<const FarEndReading> read(PortIndex port, const PortInventory& now) const;

 private:
  std::vector<std::shared_ptr<const FarEndReading>> discovered_;  // by port
};

}  // namespace fabric_probe
