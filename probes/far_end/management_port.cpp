// libibmad builds and decodes the datagrams, and libibumad carries them. libibmad's own exchange is not used: it
// prints a warning for each failure, on every node, and follows redirections without limit.

#include "probes/far_end/management_port.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <infiniband/mad.h>
#include <infiniband/umad.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <mutex>
#include <system_error>

#include "support/input.hpp"
#include "support/text.hpp"

namespace fabric_probe {
namespace {

constexpr int management_class_version = 1;

/// Room for the kernel's header and one datagram.
struct alignas(8) UmadBuffer {
  std::array<std::uint8_t, sizeof(ib_user_mad) + IB_MAD_SIZE> bytes{};

  void* data() { return bytes.data(); }
  std::uint8_t* datagram() { return static_cast<std::uint8_t*>(umad_get_mad(data())); }
};

/// libibumad would complain of this on standard error.
void check_umad_module() {
  const int version_file = open(IB_UMAD_ABI_DIR "/" IB_UMAD_ABI_FILE, O_RDONLY | O_CLOEXEC);
  if (version_file < 0) {
    throw ManagementError("the ib_umad module is not loaded");
  }
  close(version_file);
}

std::mutex umad_library_mutex;  // opening sets its globals

int open_umad_port(const std::string& device, int port_number) {
  const std::scoped_lock lock(umad_library_mutex);
  errno = 0;
  const int handle = umad_init() < 0 ? -EIO : umad_open_port(device.c_str(), port_number);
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

std::uint64_t management_key_in(std::string_view ibdiag_conf) {
  std::uint64_t key = 0;
  for (const std::string_view line : split(ibdiag_conf, '\n')) {
    if (const auto parts = split(line, '='); parts.size() == 2 && trim(parts[0]) == "m_key") {
      const std::string value = to_lower(trim(parts[1]));
      key = parse_unsigned(value, value.starts_with("0x") ? 16 : 10).value_or(0);
    }
  }
  return key;
}

std::uint64_t management_key() {
  static const std::uint64_t key = [] {
    try {
      return management_key_in(read_text("/etc/infiniband-diags/ibdiag.conf", mebibyte));
    } catch (const InputError&) {
      return std::uint64_t{0};  // it is optional, and one with a key is for root to read
    }
  }();
  return key;
}

std::vector<PortInventory> active_infiniband_ports() {
  constexpr unsigned active_state = 4;
  check_umad_module();
  const std::scoped_lock lock(umad_library_mutex);
  char names[UMAD_MAX_DEVICES][UMAD_CA_NAME_LEN] = {};
  const int count = umad_init() < 0 ? 0 : umad_get_cas_names(names, UMAD_MAX_DEVICES);
  std::vector<PortInventory> ports;
  for (const char* name : std::span(names).first(std::max(count, 0))) {
    umad_ca_t adapter{};
    // A separate subnet-management device is reached through its adapter.
    if (std::string_view(name).starts_with("smi") || umad_get_ca(name, &adapter) < 0) {
      continue;
    }
    for (const umad_port_t* port : adapter.ports) {
      if (port != nullptr && port->state == active_state && std::string_view(port->link_layer) != "Ethernet") {
        ports.push_back({.device = name, .number = port->portnum, .guid = be64toh(port->port_guid)});
        for (unsigned index = 0; index < port->pkeys_size; ++index) {
          ports.back().pkeys.push_back({static_cast<int>(index), port->pkeys[index]});
        }
      }
    }
    umad_release_ca(&adapter);
  }
  return ports;
}

void ManagementPort::Channel::open() {
  handle = handle < 0 ? open_umad_port(device, port_number) : handle;
}

ManagementPort::ManagementPort(const PortInventory& port, std::chrono::steady_clock::time_point deadline)
    : deadline_(deadline), subnet_{port.device, port.number}, performance_{port.device, port.number} {
  check_umad_module();
#ifdef FABRIC_PROBE_UMAD_HAS_SMI_DEVICES
  // From ConnectX-8 on, subnet management has a device of its own.
  if (umad_ca_pair pair{};
      umad_get_smi_gsi_pair_by_ca_name(port.device.c_str(), static_cast<std::uint8_t>(port.number), &pair, 1) == 0 &&
      pair.smi_name[0] != 0 && port.device != pair.smi_name) {
    subnet_ = {pair.smi_name, static_cast<int>(pair.smi_preferred_port)};
  }
#endif
  subnet_.open();
  // A switch is sure to be in the default partition only.
  const auto is_default = [](const PkeyEntry& entry) { return (entry.pkey & 0x7fff) == 0x7fff; };
  if (const auto entry = std::ranges::find_if(port.pkeys, is_default); entry != port.pkeys.end()) {
    default_pkey_index_ = static_cast<unsigned>(entry->index);
  }
}

ManagementPort::~ManagementPort() {
  for (const Channel* channel : {&subnet_, &performance_}) {
    if (channel->handle >= 0) {
      umad_close_port(channel->handle);  // and with it the agent
    }
  }
}

ManagementData ManagementPort::ask_neighbour(unsigned attribute, unsigned modifier) {
  return ask_along(std::array{static_cast<std::uint8_t>(subnet_.port_number)}, attribute, modifier);
}

ManagementData ManagementPort::ask_along(std::span<const std::uint8_t> route, unsigned attribute, unsigned modifier) {
  if (route.size() >= IB_SUBNET_PATH_HOPS_MAX) {
    throw ManagementError("the switch is too many hops away");
  }
  Query query{.unanswered = "the switch did not answer; a management key or a virtual function prevents that"};
  query.call.mgtclass = IB_SMI_DIRECT_CLASS;
  query.call.attr = {attribute, modifier};
  query.call.dataoffs = IB_SMP_DATA_OFFS;
  query.call.datasz = IB_SMP_DATA_SIZE;
  query.call.mkey = management_key();
  query.destination.drpath = {.cnt = static_cast<int>(route.size()), .drslid = 0xffff, .drdlid = 0xffff};
  std::ranges::copy(route, query.destination.drpath.p + 1);
  return exchange(query, subnet_);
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
  return exchange(query, performance_);
}

ManagementData ManagementPort::exchange(Query& query, Channel& channel) {
  channel.open();
  if (channel.agent < 0) {
    channel.agent = umad_register(channel.handle, query.call.mgtclass, management_class_version, 0, nullptr);
  }
  if (channel.agent < 0) {
    throw ManagementError("the adapter takes no management queries on this port");
  }
  query.call.method = IB_MAD_METHOD_GET;
  for (int attempt = 0; attempt < datagram_attempts && std::chrono::steady_clock::now() < deadline_; ++attempt) {
    query.call.trid = ++transaction_;
    UmadBuffer buffer;
    const int length = mad_build_pkt(buffer.data(), &query.call, &query.destination, nullptr, query.data.data());
    const auto timeout_ms = static_cast<int>(datagram_timeout.count());
    if (length < 0 || umad_send(channel.handle, channel.agent, buffer.data(), length, timeout_ms, 0) < 0) {
      throw ManagementError("a management query could not be sent: " + std::generic_category().message(errno));
    }
    const auto until = std::min(deadline_, std::chrono::steady_clock::now() + datagram_timeout);
    if (!await_datagram(channel.handle, transaction_, until, buffer)) {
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
