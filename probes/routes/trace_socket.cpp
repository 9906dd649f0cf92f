#include "probes/routes/trace_socket.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/icmp6.h>
#include <netinet/in.h>
#include <netinet/ip_icmp.h>
#include <sys/socket.h>
#include <unistd.h>
// After the C library's headers, whose definitions these then leave out.
#include <linux/errqueue.h>
#include <linux/in6.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <memory>
#include <system_error>

#include "probes/routes/packet_format.hpp"
#include "record/addressing.hpp"

namespace fabric_probe {
namespace {

constexpr std::size_t ipv4_offset_in_gid = 12;

[[noreturn]] void throw_socket_error(const std::string& call, int error = errno) {
  throw std::system_error(error, std::generic_category(), call);
}

union SocketAddress {
  sockaddr_in6 ipv6;
  sockaddr_in ipv4;
  sockaddr any;
};

SocketAddress socket_address(const Gid& gid, std::uint16_t port, std::uint32_t flow_label = 0) {
  SocketAddress address{};
  if (is_ipv4_mapped(gid)) {
    address.ipv4 = {.sin_family = AF_INET, .sin_port = htons(port)};
    std::memcpy(&address.ipv4.sin_addr, &gid[ipv4_offset_in_gid], sizeof(in_addr));
  } else {
    address.ipv6 = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_flowinfo = htonl(flow_label)};
    std::memcpy(&address.ipv6.sin6_addr, gid.data(), gid.size());
  }
  return address;
}

/// All zeros for another family.
Gid gid_of_address(const void* bytes) {
  SocketAddress address{};
  std::memcpy(&address, bytes, sizeof(sa_family_t));
  Gid gid{};
  if (address.any.sa_family == AF_INET) {
    std::memcpy(&address, bytes, sizeof(sockaddr_in));
    gid[10] = gid[11] = 0xff;
    std::memcpy(&gid[ipv4_offset_in_gid], &address.ipv4.sin_addr, sizeof(in_addr));
  } else if (address.any.sa_family == AF_INET6) {
    std::memcpy(&address, bytes, sizeof(sockaddr_in6));
    std::memcpy(gid.data(), &address.ipv6.sin6_addr, gid.size());
  }
  return gid;
}

std::string ip_address_text(const Gid& gid) {
  const std::string text = to_text(gid);
  return is_ipv4_mapped(gid) ? text.substr(text.rfind(':') + 1) : text;
}

/// Found by its address, since a GID may belong to a VLAN on top of the adapter's own interface.
unsigned interface_with(const Gid& address) {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) {
    throw_socket_error("getifaddrs");
  }
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(first, freeifaddrs);
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    if (entry->ifa_addr != nullptr && gid_of_address(entry->ifa_addr) == address) {
      return if_nametoindex(entry->ifa_name);
    }
  }
  throw_socket_error("no interface has the address " + ip_address_text(address), EADDRNOTAVAIL);
}

/// What the control messages say of one queued error.
struct QueuedError {
  sock_extended_err icmp{};
  Gid sender{};
  int hop_limit_left = 0;
};

QueuedError queued_error_in(msghdr& message) {
  QueuedError error;
  for (cmsghdr* part = CMSG_FIRSTHDR(&message); part != nullptr; part = CMSG_NXTHDR(&message, part)) {
    const auto is = [&](int ipv4_type, int ipv6_type) {
      return part->cmsg_type == (part->cmsg_level == IPPROTO_IP ? ipv4_type : ipv6_type);
    };
    if (is(IP_RECVERR, IPV6_RECVERR)) {
      std::memcpy(&error.icmp, CMSG_DATA(part), sizeof error.icmp);
      error.sender = gid_of_address(CMSG_DATA(part) + sizeof error.icmp);
    } else if (is(IP_TTL, IPV6_HOPLIMIT)) {
      std::memcpy(&error.hop_limit_left, CMSG_DATA(part), sizeof error.hop_limit_left);
    }
  }
  return error;
}

bool is_icmp(const QueuedError& error, int ipv4_type, int ipv6_type) {
  return (error.icmp.ee_origin == SO_EE_ORIGIN_ICMP && error.icmp.ee_type == ipv4_type) ||
         (error.icmp.ee_origin == SO_EE_ORIGIN_ICMP6 && error.icmp.ee_type == ipv6_type);
}

}  // namespace

TraceSocket::TraceSocket(const TraceSource& source, std::uint32_t flow_label)
    : ipv4_(is_ipv4_mapped(source.address)),
      flow_label_(flow_label),
      descriptor_(socket(ipv4_ ? AF_INET : AF_INET6, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
  if (descriptor_ < 0) {
    throw_socket_error("socket");
  }
  try {
    bind_to(source);
    set_option(IP_RECVERR, IPV6_RECVERR, 1);
    set_option(IP_RECVTTL, IPV6_RECVHOPLIMIT, 1);
    set_option(IP_TOS, IPV6_TCLASS, source.traffic_class);
    if (!ipv4_) {
      set_option(0, IPV6_FLOWINFO_SEND, 1);
    }
  } catch (...) {
    close(descriptor_);
    throw;
  }
}

TraceSocket::~TraceSocket() {
  close(descriptor_);
}

void TraceSocket::set_option(int ipv4_name, int ipv6_name, int value) const {
  if (setsockopt(descriptor_, ipv4_ ? IPPROTO_IP : IPPROTO_IPV6, ipv4_ ? ipv4_name : ipv6_name, &value, sizeof value) !=
      0) {
    throw_socket_error("setsockopt");
  }
}

void TraceSocket::bind_to(const TraceSource& source) {
  const unsigned interface = interface_with(source.address);
  // Binding also enters the interface's VRF, but needs privilege before Linux 5.7.
  if (setsockopt(descriptor_, SOL_SOCKET, SO_BINDTOIFINDEX, &interface, sizeof interface) != 0) {
    set_option(IP_UNICAST_IF, IPV6_UNICAST_IF, static_cast<int>(htonl(interface)));
  }
  const std::uint16_t port = udp_source_port_of(flow_label_);
  if (const SocketAddress own = socket_address(source.address, port); bind(descriptor_, &own.any, sizeof own) != 0) {
    const int error = errno;
    throw_socket_error("bind to UDP port " + std::to_string(port), error);
  }
}

/// Needed before Linux 5.3, and since then once any program holds a label for itself alone.
void TraceSocket::lease_flow_label(const Gid& peer) const {
  const in6_flowlabel_req request{.flr_dst = socket_address(peer, 0).ipv6.sin6_addr,
                                  .flr_label = htonl(flow_label_),
                                  .flr_action = IPV6_FL_A_GET,
                                  .flr_share = IPV6_FL_S_ANY,
                                  .flr_flags = IPV6_FL_F_CREATE};
  if (setsockopt(descriptor_, IPPROTO_IPV6, IPV6_FLOWLABEL_MGR, &request, sizeof request) != 0) {
    throw_socket_error("leasing the flow label");
  }
}

void TraceSocket::send(const TracePacket& packet) {
  if (is_ipv4_mapped(packet.peer) != ipv4_ || is_link_local(packet.peer) || packet.peer == Gid{}) {
    throw_socket_error("the peer's address is " + ip_address_text(packet.peer), ENETUNREACH);
  }
  set_option(IP_TTL, IPV6_UNICAST_HOPS, packet.hop_limit);
  const SocketAddress peer =
      socket_address(packet.peer, packet.queue_pair ? roce_udp_port : closed_udp_port, flow_label_);
  const TracePayload payload = payload_of(packet);
  // Each ICMP error for an earlier packet fails one later call, which then has sent nothing.
  for (std::size_t tries_left = unanswered_.size() + 1;
       sendto(descriptor_, payload.data(), payload.size(), 0, &peer.any, sizeof peer) < 0; --tries_left) {
    if (tries_left == 0) {
      throw_socket_error("sendto");
    }
    if (errno == EINVAL && !ipv4_) {
      lease_flow_label(packet.peer);
    }
  }
  unanswered_.push_back(packet);
}

std::optional<TracePacket> TraceSocket::settle(std::optional<std::uint32_t> serial, const Gid& peer) {
  const auto may_be_it = [&](const TracePacket& packet) {
    return packet.peer == peer && (!serial || packet.serial == *serial);
  };
  const auto found = std::ranges::find_if(unanswered_, may_be_it);
  // A router may quote no payload. Its answer is then usable only if all candidates asked the same question.
  const auto asks_otherwise = [&](const TracePacket& packet) {
    return may_be_it(packet) && (packet.hop_limit != found->hop_limit || packet.queue_pair != found->queue_pair);
  };
  if (found == unanswered_.end() || std::ranges::any_of(unanswered_, asks_otherwise)) {
    return std::nullopt;
  }
  const TracePacket packet = *found;
  unanswered_.erase(found);
  return packet;
}

void TraceSocket::read_answers(std::vector<TraceAnswer>& answers) {
  while (true) {
    std::array<std::uint8_t, 1280> bytes{};
    alignas(cmsghdr) std::array<char, 256> control{};
    SocketAddress destination{};
    iovec buffer{bytes.data(), bytes.size()};
    msghdr message{.msg_name = &destination,
                   .msg_namelen = sizeof destination,
                   .msg_iov = &buffer,
                   .msg_iovlen = 1,
                   .msg_control = control.data(),
                   .msg_controllen = control.size()};
    const ssize_t size = recvmsg(descriptor_, &message, MSG_ERRQUEUE);
    if (size < 0) {
      break;
    }
    const std::span quoted(bytes.data(), static_cast<std::size_t>(size));
    const QueuedError error = queued_error_in(message);
    const auto packet = settle(serial_in(quoted), gid_of_address(&destination));
    if (packet && error.sender == packet->peer && is_icmp(error, ICMP_DEST_UNREACH, ICMP6_DST_UNREACH)) {
      answers.push_back({.serial = packet->serial, .from_peer = true, .hop_limit_left = error.hop_limit_left});
    } else if (packet && is_icmp(error, ICMP_TIME_EXCEEDED, ICMP6_TIME_EXCEEDED)) {
      answers.push_back(
          {.serial = packet->serial, .router = {ip_address_text(error.sender), incoming_port_name_in(quoted, ipv4_)}});
    }
  }
  // An error that found the queue full would otherwise keep waking poll.
  int pending = 0;
  socklen_t size = sizeof pending;
  getsockopt(descriptor_, SOL_SOCKET, SO_ERROR, &pending, &size);
}

}  // namespace fabric_probe
