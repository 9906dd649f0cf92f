#include "probes/ethernet/interface_query.hpp"

#include <libmnl/libmnl.h>
#include <linux/dcbnl.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <sys/socket.h>

#include <array>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "probes/phy/kernel_ethtool.hpp"

namespace fabric_probe {
namespace {

template <typename Payload>
std::optional<Payload> dcb_payload(const nlattr* attribute, std::uint16_t type) {
  if (mnl_attr_get_type(attribute) != type || mnl_attr_get_payload_len(attribute) < sizeof(Payload)) {
    return std::nullopt;
  }
  Payload payload{};
  std::memcpy(&payload, mnl_attr_get_payload(attribute), sizeof payload);
  return payload;
}

int take_dcb_app(const nlattr* attribute, void* settings) {
  const auto app = dcb_payload<dcb_app>(attribute, DCB_ATTR_IEEE_APP);
  if (app && app->selector == IEEE_8021QAZ_APP_SEL_DSCP && app->protocol < dscp_values &&
      app->priority <= highest_priority) {
    std::string& priorities = static_cast<DcbSettings*>(settings)->dscp_priorities;
    priorities.resize(dscp_values, '-');
    priorities[app->protocol] = static_cast<char>('0' + app->priority);
  }
  return MNL_CB_OK;
}

int take_dcb_table(const nlattr* attribute, void* settings) {
  if (const auto pfc = dcb_payload<ieee_pfc>(attribute, DCB_ATTR_IEEE_PFC)) {
    static_cast<DcbSettings*>(settings)->pfc = pfc->pfc_en;
  }
  return mnl_attr_get_type(attribute) == DCB_ATTR_IEEE_APP_TABLE
             ? mnl_attr_parse_nested(attribute, take_dcb_app, settings)
             : MNL_CB_OK;
}

int take_dcb_attribute(const nlattr* attribute, void* settings) {
  return mnl_attr_get_type(attribute) == DCB_ATTR_IEEE ? mnl_attr_parse_nested(attribute, take_dcb_table, settings)
                                                       : MNL_CB_OK;
}

}  // namespace

std::optional<DcbSettings> parse_dcb_reply(std::string_view message) {
  const std::vector<char> aligned(message.begin(), message.end());
  const auto* header = reinterpret_cast<const nlmsghdr*>(aligned.data());
  if (!mnl_nlmsg_ok(header, static_cast<int>(aligned.size())) || header->nlmsg_type != RTM_GETDCB) {
    return std::nullopt;  // a refusal has the type NLMSG_ERROR
  }
  DcbSettings settings;
  mnl_attr_parse(header, sizeof(dcbmsg), take_dcb_attribute, &settings);
  return settings;
}

std::optional<DcbSettings> ask_kernel_for_dcb(const std::string& name) {
  alignas(nlmsghdr) std::array<char, 128> buffer{};
  nlmsghdr* const request = mnl_nlmsg_put_header(buffer.data());
  request->nlmsg_type = RTM_GETDCB;
  request->nlmsg_flags = NLM_F_REQUEST;
  *static_cast<dcbmsg*>(mnl_nlmsg_put_extra_header(request, sizeof(dcbmsg))) = {.dcb_family = AF_UNSPEC,
                                                                                .cmd = DCB_CMD_IEEE_GET};
  mnl_attr_put_strz(request, DCB_ATTR_IFNAME, name.substr(0, IFNAMSIZ).c_str());

  const std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> link(mnl_socket_open2(NETLINK_ROUTE, SOCK_CLOEXEC),
                                                               mnl_socket_close);
  if (!link || mnl_socket_sendto(link.get(), request, request->nlmsg_len) < 0) {
    return std::nullopt;
  }
  // The kernel answers within the send, so there is nothing to wait for.
  std::string reply(16384, '\0');
  const ssize_t length = recv(mnl_socket_get_fd(link.get()), reply.data(), reply.size(), MSG_DONTWAIT);
  return length < 0 ? std::nullopt : parse_dcb_reply({reply.data(), static_cast<std::size_t>(length)});
}

InterfaceAnswer ask_kernel_about_interface(const std::string& name, const PciAddress& owner) {
  // A container that is shown the host's sysfs may have another device of that name.
  if (interface_pci_address(name) != owner) {
    throw std::runtime_error("the interface of that name belongs to another device here");
  }
  return {interface_statistics(name), ask_kernel_for_dcb(name)};
}

}  // namespace fabric_probe
