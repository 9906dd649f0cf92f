#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <stdexcept>

#include "record/inventory.hpp"

namespace fabric_probe {

/// Why the far end cannot be asked, or did not answer.
class ManagementError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An attribute as it travels, for libibmad's field readers.
using ManagementData = std::array<std::uint8_t, 256>;

/// Asks the node at the other end of one InfiniBand cable. It can send nothing but Get. Every call throws
/// ManagementError, and none waits past the deadline.
class ManagementPort {
 public:
  ManagementPort(const PortInventory& port, std::chrono::steady_clock::time_point deadline);
  ~ManagementPort();
  ManagementPort(const ManagementPort&) = delete;
  ManagementPort& operator=(const ManagementPort&) = delete;

  /// A subnet management attribute, by a directed route of one hop.
  ManagementData ask_neighbour(unsigned attribute, unsigned modifier = 0);
  /// A performance management attribute of one port.
  ManagementData ask_counters(int lid, int port, unsigned attribute);

 private:
  struct Query;
  ManagementData exchange(Query& query, int& agent);

  int port_number_;
  unsigned default_pkey_index_ = 0;
  std::chrono::steady_clock::time_point deadline_;
  int handle_ = -1;
  int subnet_agent_ = -1;
  int performance_agent_ = -1;
  std::uint32_t transaction_ = 0;
};

}  // namespace fabric_probe
