#pragma once

#include <string>
#include <vector>

#include "record/units.hpp"

namespace fabric_probe {

/// From the adapter's PCI Vital Product Data. What it does not state is empty.
struct ProductData {
  std::string name;
  std::string part;
  std::string revision;
  std::string serial;
};

/// What a ticket needs and only the node knows, read at the close for a port in question.
struct PortDossier {
  UtcTime taken;
  Seconds uptime{0};  // at that time, which dates the log's lines
  ProductData product;
  std::string product_gap;  // why there is no serial number
  std::string chassis_serial;
  std::string chassis_gap;              // why there is none
  std::vector<std::string> kernel_log;  // oldest first, as dmesg prints them
  std::string kernel_log_gap;           // why lines are missing
};

}  // namespace fabric_probe
