#pragma once

#include <cstdint>
#include <string>
#include <vector>

struct nlmsghdr;  // NOLINT(readability-identifier-naming): the kernel's name

namespace fabric_probe {

struct NamedCount {
  std::string name;
  std::uint64_t count = 0;
};

// The kernel's RDMA netlink service needs no privilege for these, and answers inside containers. Each throws
// std::system_error where it cannot be asked or refuses.

std::uint32_t netlink_device_index(const std::string& device);

/// What the port's hw_counters folder would hold.
std::vector<NamedCount> netlink_port_counters(std::uint32_t device_index, int port);

/// The counters in one reply to RDMA_NLDEV_CMD_STAT_GET.
std::vector<NamedCount> parse_counter_reply(const nlmsghdr& reply);

}  // namespace fabric_probe
