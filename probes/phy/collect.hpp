#pragma once

#include <memory>
#include <string>

#include "record/inventory.hpp"
#include "record/units.hpp"

namespace fabric_probe {

struct PhysicalReading;

struct PhysicalRequest {
  std::string program_folders;  // as in PATH
  bool closing = false;
  bool in_question = false;
  Seconds time_limit{3};
  std::string sysfs_root = "/sys";
  bool skip_mlxlink = false;
};

/// Asks the kernel and the vendor's tool at once. What fails or is late is listed in the reading, and never thrown.
/// Null for a software device. Thread-safe.
std::shared_ptr<const PhysicalReading> collect_physical(const PortInventory& port, const PhysicalRequest& request);

}  // namespace fabric_probe
