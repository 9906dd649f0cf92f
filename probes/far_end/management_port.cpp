// libibmad builds and decodes the datagrams, and libibumad carries them. libibmad's own exchange is not used: it
// prints a warning for each failure, on every node, and follows redirections without limit.

#include "probes/far_end/management_port.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <system_error>

namespace fabric_probe {
namespace {

constexpr std::chrono::milliseconds datagram_timeout{200};
constexpr int datagram_attempts = 2;
constexpr int management_class_version = 1;

/// Room for the kernel's header and one datagram.
struct alignas(8) UmadBuffer {
  std::array<std::uint8_t, sizeof(ib_user_mad) + IB_MAD_SIZE> bytes{};

  void* data() { return bytes.data(); }
  std::uint8_t* datagram() { return static_cast<std::uint8_t*>(umad_get_mad(data())); }
};

int open_umad_port(const PortInventory& port) {
  // libibumad would complain of this on standard error.
  const int version_file = open(IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE, O_RDONLY | O_CLOEXEC);
  if (version_file < 0) {
    throw ManagementError("the ib_umad module is not loaded");
  }
  close(version_file);

  static std::mutex library_mutex;  // opening sets its globals
  const std::scoped_lock lock(library_mutex);
  errno = 0;
  const int handle = umad_init() < 0 ? -EIO : umad_open_port(port.device.c_str(), port.number);
  if (handle >= 0) {
    return handle;
  }
  if (errno == EACCES || errno == EPERM) {
    throw ManagementError("asking the switch needs access to /dev/infiniband/umad*, which usually takes root");
  }
  throw ManagementError("the port has no management device under /dev/infiniband");
}

/// False where nothing came in time. An answer to an earlier, abandoned query is passed over.
bool await_datagram(int handle, std::uint32_t transaction, std::chrono::steady_clock::time_point until,
                    UmadBuffer& answer) {
  while (true) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(until - std::chrono::steady_clock::now());
    int length = IB_MAD_SIZE;
    if (left.count() <= 0 || umad_recv(handle, answer.data(), &length, static_cast<int>(left.count())) < 0) {
      return false;
    }
    // The kernel owns the upper half of the id, and hands an unanswered query back with a status.
    if (static_cast<std::uint32_t>(mad_get_field64(answer.datagram(), 0, IB_MAD_TRID_F)) == transaction) {
      return umad_status(answer.data()) == 0;
    }
  }
}

}  // namespace

struct ManagementPort::Query {
  ib_rpc_t call{};
  ib_portid_t destination{};
  ManagementData data{};
  const char* unanswered = "";
};

ManagementPort::ManagementPort(const PortInventory& port, std::chrono::steady_clock::time_point deadline)
    : port_number_(port.number), deadline_(deadline), handle_(open_umad_port(port)) {
  // A switch is sure to be in the default partition only.
  const auto is_default = [](const PkeyEntry& entry) { return (entry.pkey & 0x7fff) == 0x7fff; };
  if (const auto entry = std::ranges::find_if(port.pkeys, is_default); entry != port.pkeys.end()) {
    default_pkey_index_ = static_cast<unsigned>(entry->index);
  }
}

ManagementPort::~ManagementPort() {
  umad_close_port(handle_);  // and with it the agents
}

ManagementData ManagementPort::ask_neighbour(unsigned attribute, unsigned modifier) {
  Query query{.unanswered = "the switch did not answer; a management key or a virtual function prevents that"};
  query.call.mgtclass = IB_SMI_DIRECT_CLASS;
  query.call.attr = {attribute, modifier};
  query.call.dataoffs = IB_SMP_DATA_OFFS;
  query.call.datasz = IB_SMP_DATA_SIZE;
  query.destination.drpath = {
      .cnt = 1, .p = {0, static_cast<std::uint8_t>(port_number_)}, .drslid = 0xffff, .drdlid = 0xffff};
  return exchange(query, subnet_agent_);
}

ManagementData ManagementPort::ask_counters(int lid, int port, unsigned attribute) {
  Query query{.unanswered = "the switch did not answer a query for its counters"};
  query.call.mgtclass = IB_PERFORMANCE_CLASS;
  query.call.attr = {attribute, 0};
  query.call.dataoffs = IB_PC_DATA_OFFS;
  query.call.datasz = IB_PC_DATA_SZ;
  query.destination.lid = lid;
  query.destination.qp = 1;
  query.destination.qkey = IB_DEFAULT_QP1_QKEY;
  query.destination.pkey_idx = default_pkey_index_;
  mad_set_field(query.data.data(), 0, IB_PC_PORT_SELECT_F, static_cast<std::uint32_t>(port));
  return exchange(query, performance_agent_);
}

ManagementData ManagementPort::exchange(Query& query, int& agent) {
  if (agent < 0) {
    agent = umad_register(handle_, query.call.mgtclass, management_class_version, 0, nullptr);
  }
  if (agent < 0) {
    throw ManagementError("the adapter takes no management queries on this port");
  }
  query.call.method = IB_MAD_METHOD_GET;
  for (int attempt = 0; attempt < datagram_attempts && std::chrono::steady_clock::now() < deadline_; ++attempt) {
    query.call.trid = ++transaction_;
    UmadBuffer buffer;
    const int length = mad_build_pkt(buffer.data(), &query.call, &query.destination, nullptr, query.data.data());
    const auto timeout_ms = static_cast<int>(datagram_timeout.count());
    if (length < 0 || umad_send(handle_, agent, buffer.data(), length, timeout_ms, 0) < 0) {
      throw ManagementError("a management query could not be sent: " + std::generic_category().message(errno));
    }
    const auto until = std::min(deadline_, std::chrono::steady_clock::now() + datagram_timeout);
    if (!await_datagram(handle_, transaction_, until, buffer)) {
      continue;
    }
    // This field leaves out the top bit, which in a directed route is the direction.
    if (const std::uint32_t status = mad_get_field(buffer.datagram(), 0, IB_DRSMP_STATUS_F); status != 0) {
      throw ManagementError(fmt::format("the switch refused a management query with status {:#x}", status));
    }
    ManagementData answer{};
    std::copy_n(buffer.datagram() + query.call.dataoffs, query.call.datasz, answer.begin());
    return answer;
  }
  throw ManagementError(query.unanswered);
}

}  // namespace fabric_probe
