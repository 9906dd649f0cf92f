#include "probes/counters/rdma_netlink.hpp"

#include <libmnl/libmnl.h>
#include <rdma/rdma_netlink.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <functional>
#include <memory>
#include <optional>
#include <system_error>

namespace fabric_probe {
namespace {

using NetlinkAttributes = std::vector<const nlattr*>;
using NetlinkReplyHandler = std::function<void(const nlmsghdr&)>;

int collect_attribute(const nlattr* attribute, void* attributes) {
  static_cast<NetlinkAttributes*>(attributes)->push_back(attribute);
  return MNL_CB_OK;
}

NetlinkAttributes attributes_of(const nlmsghdr& message) {
  NetlinkAttributes attributes;
  mnl_attr_parse(&message, 0, collect_attribute, &attributes);
  return attributes;
}

NetlinkAttributes attributes_of(const nlattr& nest) {
  NetlinkAttributes attributes;
  mnl_attr_parse_nested(&nest, collect_attribute, &attributes);
  return attributes;
}

/// Null where it is missing or does not hold that kind of data.
const nlattr* find_attribute(const NetlinkAttributes& attributes, rdma_nldev_attr type, mnl_attr_data_type data) {
  for (const nlattr* attribute : attributes) {
    if (mnl_attr_get_type(attribute) == type && mnl_attr_validate(attribute, data) >= 0) {
      return attribute;
    }
  }
  return nullptr;
}

class NldevRequest {
 public:
  NldevRequest(rdma_nldev_command command, std::uint16_t flags) : header_(mnl_nlmsg_put_header(buffer_.data())) {
    header_->nlmsg_type = static_cast<std::uint16_t>(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command));
    header_->nlmsg_flags = NLM_F_REQUEST | flags;
    header_->nlmsg_seq = 1;
  }
  NldevRequest(const NldevRequest&) = delete;
  NldevRequest& operator=(const NldevRequest&) = delete;

  void put(rdma_nldev_attr type, std::uint32_t value) { mnl_attr_put_u32(header_, type, value); }

  /// On a socket of its own, so that threads share nothing and a late reply cannot meet the next request.
  void exchange(NetlinkReplyHandler on_reply) const {
    const std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket(mnl_socket_open2(NETLINK_RDMA, SOCK_CLOEXEC),
                                                                   mnl_socket_close);
    const timeval patience{.tv_sec = 1, .tv_usec = 0};
    require(socket && mnl_socket_bind(socket.get(), 0, MNL_SOCKET_AUTOPID) >= 0 &&
            setsockopt(mnl_socket_get_fd(socket.get()), SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience) >= 0 &&
            mnl_socket_sendto(socket.get(), header_, header_->nlmsg_len) >= 0);

    constexpr std::size_t largest_dump_bytes = 32768;
    std::vector<char> replies(largest_dump_bytes);
    for (int progress = MNL_CB_OK; progress == MNL_CB_OK;) {
      const ssize_t length = mnl_socket_recvfrom(socket.get(), replies.data(), replies.size());
      if (length < 0 && errno == EINTR) {
        continue;
      }
      require(length > 0);
      progress = mnl_cb_run(replies.data(), static_cast<std::size_t>(length), header_->nlmsg_seq,
                            mnl_socket_get_portid(socket.get()), deliver, &on_reply);
      require(progress != MNL_CB_ERROR);
    }
  }

 private:
  static void require(bool succeeded) {
    if (!succeeded) {
      throw std::system_error(errno, std::generic_category(), "RDMA netlink");
    }
  }

  static int deliver(const nlmsghdr* reply, void* on_reply) {
    (*static_cast<NetlinkReplyHandler*>(on_reply))(*reply);
    return MNL_CB_OK;
  }

  alignas(nlmsghdr) std::array<char, 128> buffer_{};
  nlmsghdr* header_;
};

}  // namespace

std::uint32_t netlink_device_index(const std::string& device) {
  std::optional<std::uint32_t> found;
  NldevRequest(RDMA_NLDEV_CMD_GET, NLM_F_DUMP).exchange([&](const nlmsghdr& reply) {
    const NetlinkAttributes attributes = attributes_of(reply);
    const nlattr* name = find_attribute(attributes, RDMA_NLDEV_ATTR_DEV_NAME, MNL_TYPE_NUL_STRING);
    const nlattr* index = find_attribute(attributes, RDMA_NLDEV_ATTR_DEV_INDEX, MNL_TYPE_U32);
    if (name != nullptr && index != nullptr && device == mnl_attr_get_str(name)) {
      found = mnl_attr_get_u32(index);
    }
  });
  if (!found) {
    throw std::system_error(ENODEV, std::generic_category(), "RDMA netlink");
  }
  return *found;
}

std::vector<NamedCount> netlink_port_counters(std::uint32_t device_index, int port) {
  NldevRequest request(RDMA_NLDEV_CMD_STAT_GET, NLM_F_ACK);  // the acknowledgement ends the exchange
  request.put(RDMA_NLDEV_ATTR_DEV_INDEX, device_index);
  request.put(RDMA_NLDEV_ATTR_PORT_INDEX, static_cast<std::uint32_t>(port));
  std::vector<NamedCount> counts;
  request.exchange([&](const nlmsghdr& reply) { counts = parse_counter_reply(reply); });
  return counts;
}

std::vector<NamedCount> parse_counter_reply(const nlmsghdr& reply) {
  const nlattr* table = find_attribute(attributes_of(reply), RDMA_NLDEV_ATTR_STAT_HWCOUNTERS, MNL_TYPE_NESTED);
  if (table == nullptr) {
    return {};
  }
  std::vector<NamedCount> counts;
  for (const nlattr* entry : attributes_of(*table)) {
    const NetlinkAttributes fields = attributes_of(*entry);
    const nlattr* name = find_attribute(fields, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, MNL_TYPE_NUL_STRING);
    const nlattr* value = find_attribute(fields, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, MNL_TYPE_U64);
    if (name != nullptr && value != nullptr) {
      counts.push_back({mnl_attr_get_str(name), mnl_attr_get_u64(value)});
    }
  }
  return counts;
}

}  // namespace fabric_probe
