#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <span>
#include <stdexcept>
#include <string_view>
#include <vector>

#include "record/inventory.hpp"

namespace fabric_probe {

/// Why the far end cannot be asked, or did not answer.
class ManagementError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// An attribute as it travels, for libibmad's field readers.
using ManagementData = std::array<std::uint8_t, 256>;

inline constexpr std::chrono::milliseconds datagram_timeout{200};
inline constexpr int datagram_attempts = 2;

/// Of the performance class's second capability mask.
inline constexpr std::uint32_t has_wide_error_counters = 1U << 1;

/// The subnet's M_Key, from the `m_key` of infiniband-diags' ibdiag.conf; 0 where there is none.
std::uint64_t management_key();
std::uint64_t management_key_in(std::string_view ibdiag_conf);

/// This node's, as libibumad lists them: device, number, GUID and partitions. Throws ManagementError.
std::vector<PortInventory> active_infiniband_ports();

/// Asks other nodes through one InfiniBand port. It can send nothing but Get. Every call throws
/// ManagementError, and none waits past the deadline.
class ManagementPort {
 public:
  ManagementPort(const PortInventory& port, std::chrono::steady_clock::time_point deadline);
  ~ManagementPort();
  ManagementPort(const ManagementPort&) = delete;
  ManagementPort& operator=(const ManagementPort&) = delete;

  /// A subnet management attribute, by a directed route of one hop.
  ManagementData ask_neighbour(unsigned attribute, unsigned modifier = 0);
  /// The same by any directed route: the port to leave by at each hop, this node's first.
  ManagementData ask_along(std::span<const std::uint8_t> route, unsigned attribute, unsigned modifier);
  /// A performance management attribute of one port.
  ManagementData ask_counters(int lid, int port, unsigned attribute);

  void set_deadline(std::chrono::steady_clock::time_point deadline) { deadline_ = deadline; }

 private:
  struct Query;

  /// One class of datagrams, on the device that carries it.
  struct Channel {
    std::string device;
    int port_number = 0;
    int handle = -1;
    int agent = -1;

    void open();
  };

  ManagementData exchange(Query& query, Channel& channel);

  unsigned default_pkey_index_ = 0;
  std::chrono::steady_clock::time_point deadline_;
  Channel subnet_;
  Channel performance_;
  std::uint32_t transaction_ = 0;
};

}  // namespace fabric_probe
