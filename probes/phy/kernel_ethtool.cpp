#include "probes/phy/kernel_ethtool.hpp"

#include <libmnl/libmnl.h>
#include <linux/ethtool.h>
#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

namespace fabric_probe {
namespace {

[[noreturn]] void fail_ethtool(int error) {
  throw std::system_error(error, std::generic_category());
}

void ethtool_ioctl(const std::string& netdev, void* command) {
  ifreq request{};
  if (netdev.size() >= sizeof request.ifr_name) {
    fail_ethtool(ENODEV);
  }
  netdev.copy(request.ifr_name, netdev.size());
  request.ifr_data = static_cast<char*>(command);
  const int handle = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  if (handle < 0) {
    fail_ethtool(errno);
  }
  const int error = ioctl(handle, SIOCETHTOOL, &request) < 0 ? errno : 0;
  close(handle);
  if (error != 0) {
    fail_ethtool(error);
  }
}

/// For the commands whose header is followed by their data. Returns the data, and updates the header.
template <typename Header>
std::string ethtool_ioctl_with_data(const std::string& netdev, Header& header, std::size_t data_bytes) {
  std::string buffer(sizeof header + data_bytes, '\0');
  std::memcpy(buffer.data(), &header, sizeof header);
  ethtool_ioctl(netdev, buffer.data());
  std::memcpy(&header, buffer.data(), sizeof header);
  return buffer.erase(0, sizeof header);
}

ethtool_drvinfo interface_driver(const std::string& netdev) {
  ethtool_drvinfo driver{.cmd = ETHTOOL_GDRVINFO};
  ethtool_ioctl(netdev, &driver);
  return driver;
}

class GenericRequest {
 public:
  GenericRequest(std::uint16_t family, std::uint8_t command) : header_(mnl_nlmsg_put_header(buffer_.data())) {
    header_->nlmsg_type = family;
    header_->nlmsg_flags = NLM_F_REQUEST;
    header_->nlmsg_seq = 1;
    *static_cast<genlmsghdr*>(mnl_nlmsg_put_extra_header(header_, sizeof(genlmsghdr))) = {.cmd = command, .version = 1};
  }
  GenericRequest(const GenericRequest&) = delete;
  GenericRequest& operator=(const GenericRequest&) = delete;

  nlmsghdr* message() const { return header_; }

  /// The payload of that attribute of the one reply.
  std::string answer(std::uint16_t attribute) const {
    const std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> link(mnl_socket_open2(NETLINK_GENERIC, SOCK_CLOEXEC),
                                                                 mnl_socket_close);
    if (!link || mnl_socket_bind(link.get(), 0, MNL_SOCKET_AUTOPID) < 0 ||
        mnl_socket_sendto(link.get(), header_, header_->nlmsg_len) < 0) {
      fail_ethtool(errno);
    }
    // The kernel answers within the send, so there is nothing to wait for.
    std::vector<char> reply(16384);
    const ssize_t length = recv(mnl_socket_get_fd(link.get()), reply.data(), reply.size(), MSG_DONTWAIT);
    Wanted wanted{attribute};
    if (length < 0 || mnl_cb_run(reply.data(), static_cast<std::size_t>(length), header_->nlmsg_seq,
                                 mnl_socket_get_portid(link.get()), search_reply, &wanted) < 0) {
      fail_ethtool(errno);
    }
    return wanted.payload;
  }

 private:
  struct Wanted {
    std::uint16_t type;
    std::string payload;
  };

  static int search_reply(const nlmsghdr* reply, void* wanted) {
    return mnl_attr_parse(reply, sizeof(genlmsghdr), keep_if_wanted, wanted);
  }

  static int keep_if_wanted(const nlattr* attribute, void* data) {
    if (auto& wanted = *static_cast<Wanted*>(data); mnl_attr_get_type(attribute) == wanted.type) {
      wanted.payload.assign(static_cast<const char*>(mnl_attr_get_payload(attribute)),
                            mnl_attr_get_payload_len(attribute));
    }
    return MNL_CB_OK;
  }

  alignas(nlmsghdr) std::array<char, 256> buffer_{};
  nlmsghdr* header_;
};

std::string module_span_by_netlink(const std::string& netdev, const MemorySpan& span) {
  const GenericRequest lookup(GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
  mnl_attr_put_strz(lookup.message(), CTRL_ATTR_FAMILY_NAME, ETHTOOL_GENL_NAME);
  std::uint16_t family = 0;
  lookup.answer(CTRL_ATTR_FAMILY_ID).copy(reinterpret_cast<char*>(&family), sizeof family);

  const GenericRequest request(family, ETHTOOL_MSG_MODULE_EEPROM_GET);
  nlmsghdr* const message = request.message();
  nlattr* const device = mnl_attr_nest_start(message, ETHTOOL_A_MODULE_EEPROM_HEADER);
  mnl_attr_put_strz(message, ETHTOOL_A_HEADER_DEV_NAME, netdev.substr(0, IFNAMSIZ).c_str());
  mnl_attr_nest_end(message, device);
  mnl_attr_put_u32(message, ETHTOOL_A_MODULE_EEPROM_OFFSET, static_cast<std::uint32_t>(span.offset));
  mnl_attr_put_u32(message, ETHTOOL_A_MODULE_EEPROM_LENGTH, static_cast<std::uint32_t>(span.length));
  mnl_attr_put_u8(message, ETHTOOL_A_MODULE_EEPROM_PAGE, static_cast<std::uint8_t>(span.page));
  mnl_attr_put_u8(message, ETHTOOL_A_MODULE_EEPROM_I2C_ADDRESS, span.second_address ? 0x51 : 0x50);
  return request.answer(ETHTOOL_A_MODULE_EEPROM_DATA);
}

/// The ioctl lays the pages end to end, and refuses what lies beyond the driver's length.
std::string module_span_by_ioctl(const std::string& netdev, const MemorySpan& span) {
  const std::size_t start = span.second_address ? ETH_MODULE_SFF_8079_LEN : span.page * module_page_bytes;
  ethtool_eeprom header{.cmd = ETHTOOL_GMODULEEEPROM,
                        .offset = static_cast<std::uint32_t>(start + span.offset),
                        .len = static_cast<std::uint32_t>(span.length)};
  const std::string bytes = ethtool_ioctl_with_data(netdev, header, span.length);
  return bytes.substr(0, header.len);
}

}  // namespace

std::optional<PciAddress> interface_pci_address(const std::string& netdev) {
  const ethtool_drvinfo driver = interface_driver(netdev);
  return parse_pci_address({driver.bus_info, strnlen(driver.bus_info, sizeof driver.bus_info)});
}

std::vector<Statistic> interface_statistics(const std::string& netdev) {
  const std::uint32_t count = interface_driver(netdev).n_stats;
  if (count == 0) {
    return {};
  }
  // Older kernels write as many as the driver has by now, whatever the header says, and queues can be added meanwhile.
  const std::size_t room = 4 * std::size_t{count} + 8192;
  ethtool_gstrings names_header{.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_STATS, .len = count};
  const std::string names = ethtool_ioctl_with_data(netdev, names_header, room * ETH_GSTRING_LEN);
  ethtool_stats values_header{.cmd = ETHTOOL_GSTATS, .n_stats = count};
  const std::string values = ethtool_ioctl_with_data(netdev, values_header, room * sizeof(std::uint64_t));
  if (names_header.len != count || values_header.n_stats != count) {
    fail_ethtool(EAGAIN);
  }
  std::vector<Statistic> statistics(count);
  for (std::size_t index = 0; index < count; ++index) {
    const char* const name = &names[index * ETH_GSTRING_LEN];
    statistics[index].name.assign(name, strnlen(name, ETH_GSTRING_LEN));
    std::memcpy(&statistics[index].count, &values[index * sizeof(std::uint64_t)], sizeof(std::uint64_t));
  }
  return statistics;
}

std::string read_module_span(const std::string& netdev, const MemorySpan& span) {
  std::string bytes;
  try {
    bytes = module_span_by_netlink(netdev, span);
  } catch (const std::system_error& error) {
    // An older kernel lacks the family or the command.
    if (error.code().value() != ENOENT && error.code().value() != EOPNOTSUPP) {
      throw;
    }
    bytes = module_span_by_ioctl(netdev, span);
  }
  if (bytes.size() != span.length) {
    fail_ethtool(EIO);
  }
  return bytes;
}

}  // namespace fabric_probe
