#include <sys/timerfd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

#include "tests/doubles/gpu_bus.hpp"
#include "tests/doubles/verbs_objects.hpp"

namespace fabric_probe::verbs_double {
namespace {

using State = VerbsDouble::State;

State& state_of(ibv_context* context) {
  return *static_cast<Context*>(context)->state;
}

void schedule_event(Queue& queue, Moment due) {
  if (!queue.armed || queue.channel == nullptr || (queue.event_due && *queue.event_due <= due)) {
    return;
  }
  queue.event_due = due;
  const auto nanoseconds = std::chrono::nanoseconds(due.time_since_epoch()).count();
  const itimerspec timer{.it_value = {.tv_sec = nanoseconds / 1'000'000'000, .tv_nsec = nanoseconds % 1'000'000'000}};
  timerfd_settime(queue.channel->fd, TFD_TIMER_ABSTIME, &timer, nullptr);
}

void complete(State& state, ibv_cq* handle, Moment due, const Completion& completion) {
  auto& queue = static_cast<Queue&>(*handle);
  if (std::cmp_greater_equal(queue.completions.size(), queue.cqe)) {
    state.violations.emplace_back("a CQ overran");
  }
  queue.completions.emplace(due, completion);
  schedule_event(queue, due);
}

const Region* region_for(State& state, const QueuePair& user, std::uint32_t key, bool remote, std::uint64_t address,
                         std::uint32_t bytes) {
  const auto found = state.regions.find(key);
  if (found == state.regions.end()) {
    return nullptr;
  }
  const Region& region = *found->second;
  const bool fits = address >= region.iova && address + bytes <= region.iova + region.length;
  return region.pd == user.pd && key == (remote ? region.rkey : region.lkey) && fits ? &region : nullptr;
}

/// Whether packets that `from` sends arrive at the port of `to`.
bool addresses(const QueuePair& from, const QueuePair& to) {
  const ibv_ah_attr& route = from.attributes.ah_attr;
  Gid destination{};
  std::ranges::copy(route.grh.dgid.raw, destination.begin());
  const bool gid_matches = route.is_global != 0 && std::ranges::any_of(to.port->gids, [&](const auto& entry) {
                             return entry.second == destination;
                           });
  if (from.port->layer != to.port->layer || from.attributes.dest_qp_num != to.qp_num) {
    return false;
  }
  if (from.port->layer == LinkLayer::ethernet) {
    const bool link_local = destination[0] == 0xfe;  // reaches no other host through the routed fabric
    return gid_matches && (!link_local || from.port == to.port);
  }
  const Gid& source = from.port->gids.rbegin()->second;
  const Gid& target = to.port->gids.rbegin()->second;
  if (source[6] != target[6] || source[7] != target[7]) {
    return gid_matches && route.dlid == to.port->floating_lid;
  }
  return route.dlid == to.port->lid && (route.is_global != 0 ? gid_matches : !to.port->requires_global_route);
}

bool share_partition(const QueuePair& first, const QueuePair& second) {
  const unsigned one = first.port->pkeys[first.attributes.pkey_index];
  const unsigned other = second.port->pkeys[second.attributes.pkey_index];
  return (one & 0x7fff) == (other & 0x7fff) && ((one | other) & 0x8000) != 0;
}

bool carries(State& state, DoublePort& port, std::uint32_t bytes) {
  if (port.up && port.carries_bytes) {
    if (*port.carries_bytes >= bytes) {
      *port.carries_bytes -= bytes;
      return true;
    }
    port.carries_bytes = 0;
    if (port.goes_down_then) {
      port.up = false;
      state.announce(port, IBV_EVENT_PORT_ERR);
    }
    return false;
  }
  return port.up;
}

/// Null where the request, or its acknowledgement, is lost.
QueuePair* reached_peer(State& state, const QueuePair& sender, std::uint32_t bytes) {
  const auto found = state.queue_pairs.find(sender.attributes.dest_qp_num);
  if (found == state.queue_pairs.end()) {
    return nullptr;
  }
  QueuePair& peer = *found->second;
  const auto packet_bytes = std::min<std::uint32_t>(bytes, 128U << sender.attributes.path_mtu);
  const bool arrives = (peer.state == IBV_QPS_RTR || peer.state == IBV_QPS_RTS) && addresses(sender, peer) &&
                       addresses(peer, sender) && share_partition(sender, peer) &&
                       sender.attributes.sq_psn == peer.attributes.rq_psn &&
                       packet_bytes <= peer.port->largest_packet_bytes.value_or(UINT32_MAX);
  return arrives && carries(state, *sender.port, bytes) && carries(state, *peer.port, bytes) ? &peer : nullptr;
}

void write_bytes(const DoublePort& receiver, const Region& region, std::uint64_t address, const std::byte* source,
                 std::uint32_t bytes) {
  std::byte* const destination = region.bytes + (address - region.iova);
  if (!receiver.discards_received_data) {
    std::memcpy(destination, source, bytes);
  }
  if (receiver.corrupts_received_data) {
    destination[bytes / 2] ^= std::byte{0x10};
  }
  if (region.in_gpu) {
    cuda_double::note_bus_write(address);
  }
}

/// The responder's half.
ibv_wc_status respond(State& state, const QueuePair& sender, QueuePair& peer, const ibv_send_wr& request,
                      std::byte* local, Moment due) {
  const std::uint32_t bytes = request.sg_list->length;
  const std::uint64_t address = request.wr.rdma.remote_addr;
  const bool reads = request.opcode == IBV_WR_RDMA_READ;
  const unsigned needed = reads ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
  const Region* region = region_for(state, peer, request.wr.rdma.rkey, true, address, bytes);
  if (sender.attributes.path_mtu != peer.attributes.path_mtu || (peer.attributes.qp_access_flags & needed) == 0 ||
      (reads && (peer.attributes.max_dest_rd_atomic == 0 || sender.attributes.max_rd_atomic == 0))) {
    return IBV_WC_REM_INV_REQ_ERR;
  }
  if (region == nullptr || (region->access & needed) == 0 || peer.port->refuses_remote_writes) {
    return IBV_WC_REM_ACCESS_ERR;
  }
  if (reads) {
    std::memcpy(local, region->bytes + (address - region->iova), bytes);
    cuda_double::note_bus_read(address);
    return IBV_WC_SUCCESS;
  }
  if (request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    if (peer.receives.empty()) {
      return IBV_WC_RNR_RETRY_EXC_ERR;
    }
    ibv_wc entry{.wr_id = peer.receives.front(), .opcode = IBV_WC_RECV_RDMA_WITH_IMM, .byte_len = bytes};
    entry.imm_data = request.imm_data;
    entry.qp_num = peer.qp_num;
    peer.receives.pop_front();
    complete(state, peer.recv_cq, due, {entry});
  }
  write_bytes(*peer.port, *region, address, local, bytes);
  return IBV_WC_SUCCESS;
}

/// Absent where the request never completes.
std::optional<ibv_wc_status> execute(State& state, QueuePair& sender, const ibv_send_wr& request, Moment due) {
  const ibv_sge& piece = *request.sg_list;
  const Region* region = region_for(state, sender, piece.lkey, false, piece.addr, piece.length);
  if (region == nullptr || (region->in_gpu && sender.port->gpu_access_faults)) {
    return IBV_WC_LOC_PROT_ERR;
  }
  constexpr std::uint32_t most_bytes_in_completion = 64;
  if (region->in_gpu && ((request.send_flags & IBV_SEND_INLINE) != 0 ||
                         (request.opcode == IBV_WR_RDMA_READ && piece.length <= most_bytes_in_completion))) {
    state.violations.emplace_back("the CPU would have copied GPU memory");
    return IBV_WC_LOC_PROT_ERR;
  }
  sender.port->packets_sent += (piece.length - 1) / (128U << sender.attributes.path_mtu) + 1;
  QueuePair* peer = reached_peer(state, sender, piece.length);
  if (peer == nullptr) {
    const bool gives_up = sender.port->dead_path == DeadPath::exhausts_retries && sender.attributes.retry_cnt < 7 &&
                          sender.attributes.timeout != 0;
    return gives_up ? std::optional(IBV_WC_RETRY_EXC_ERR) : std::nullopt;
  }
  if (sender.ece_in_use != peer->ece_in_use) {
    state.violations.emplace_back("the two ends of a connection use different ECE options");
    return IBV_WC_REM_INV_REQ_ERR;
  }
  if (auto& left = peer->port->delivers_signals; left && request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    if (*left == 0) {
      return std::nullopt;
    }
    --*left;
  }
  return respond(state, sender, *peer, request, region->bytes + (piece.addr - region->iova), due);
}

/// Counts the request on the members of bonds at either end, and gives the rate that they allow.
Gbps cross_bonds(State& state, const QueuePair& sender, std::uint32_t bytes) {
  const std::uint32_t packets = (bytes - 1) / (128U << sender.attributes.path_mtu) + 1;
  const std::uint32_t hash = sender.attributes.ah_attr.grh.flow_label * 0x9e3779b1;
  Gbps rate = sender.port->rate;
  if (auto& members = sender.port->bond_members; !members.empty()) {
    DoubleMember& member = members[sender.pinned_member.value_or((hash >> 24) % members.size())];
    member.packets_sent += packets;
    rate = member.tx_rate;
  }
  const auto peer = state.queue_pairs.find(sender.attributes.dest_qp_num);
  if (peer != state.queue_pairs.end() && peer->second->port != nullptr && !peer->second->port->bond_members.empty()) {
    auto& members = peer->second->port->bond_members;
    DoubleMember& member = members[(hash >> 16) % members.size()];  // the switch has a hash of its own
    member.packets_received += packets;
    rate = std::min(rate, member.rx_rate);
  }
  return rate;
}

int refusal_of(const QueuePair& sender, const ibv_send_wr& request) {
  const bool known = request.opcode == IBV_WR_RDMA_WRITE || request.opcode == IBV_WR_RDMA_WRITE_WITH_IMM ||
                     request.opcode == IBV_WR_RDMA_READ;
  if ((sender.state != IBV_QPS_RTS && sender.state != IBV_QPS_ERR) || !known || request.num_sge != 1) {
    return EINVAL;
  }
  if ((request.send_flags & IBV_SEND_INLINE) != 0 &&
      (request.opcode == IBV_WR_RDMA_READ || request.sg_list->length > sender.capacity.max_inline_data)) {
    return EINVAL;
  }
  return sender.sends_posted - sender.sends_freed >= sender.capacity.max_send_wr ? ENOMEM : 0;
}

int post_send(ibv_qp* handle, ibv_send_wr* request, ibv_send_wr** refused) {
  State& state = state_of(handle->context);
  const std::scoped_lock lock(state.mutex);
  auto& sender = static_cast<QueuePair&>(*handle);
  for (; request != nullptr; request = request->next) {
    if (const int error = refusal_of(sender, *request); error != 0) {
      *refused = request;
      return error;
    }
    ++sender.sends_posted;
    if (sender.stalled) {
      continue;
    }
    const Gbps rate = cross_bonds(state, sender, request->sg_list->length);
    Moment& due = state.link_free_at[sender.port];
    due = std::max(due, std::chrono::steady_clock::now()) +
          std::chrono::nanoseconds(static_cast<std::int64_t>(request->sg_list->length * 8.0 / rate.value));
    const auto status = sender.state == IBV_QPS_ERR ? IBV_WC_WR_FLUSH_ERR : execute(state, sender, *request, due);
    sender.stalled = !status;
    if (status && (*status != IBV_WC_SUCCESS || (request->send_flags & IBV_SEND_SIGNALED) != 0)) {
      ibv_wc entry{.wr_id = request->wr_id, .status = *status, .opcode = IBV_WC_RDMA_WRITE};
      entry.qp_num = sender.qp_num;
      if (*status != IBV_WC_SUCCESS) {
        entry.opcode = IBV_WC_RECV_RDMA_WITH_IMM;  // undefined on an error, so make it mislead
        sender.state = IBV_QPS_ERR;
      }
      complete(state, sender.send_cq, due, {entry, sender.sends_posted});
    }
  }
  return 0;
}

int post_receive(ibv_qp* handle, ibv_recv_wr* request, ibv_recv_wr** refused) {
  const std::scoped_lock lock(state_of(handle->context).mutex);
  auto& receiver = static_cast<QueuePair&>(*handle);
  for (; request != nullptr; request = request->next) {
    if (receiver.state == IBV_QPS_RESET || receiver.receives.size() >= receiver.capacity.max_recv_wr) {
      *refused = request;
      return receiver.state == IBV_QPS_RESET ? EINVAL : ENOMEM;
    }
    receiver.receives.push_back(request->wr_id);
  }
  return 0;
}

int poll_queue(ibv_cq* handle, int most, ibv_wc* entries) {
  State& state = state_of(handle->context);
  const std::scoped_lock lock(state.mutex);
  auto& waiting = static_cast<Queue&>(*handle).completions;
  const Moment now = std::chrono::steady_clock::now();
  int count = 0;
  for (; count < most && !waiting.empty() && waiting.begin()->first <= now; ++count) {
    const Completion completion = waiting.extract(waiting.begin()).mapped();
    entries[count] = completion.entry;
    if (const auto owner = state.queue_pairs.find(completion.entry.qp_num); owner != state.queue_pairs.end()) {
      owner->second->sends_freed = std::max(owner->second->sends_freed, completion.frees_through);
    }
  }
  return count;
}

int request_event(ibv_cq* handle, int /*solicited_only*/) {
  const std::scoped_lock lock(state_of(handle->context).mutex);
  auto& queue = static_cast<Queue&>(*handle);
  queue.armed = true;
  // What has already completed raises no event.
  const auto next = queue.completions.upper_bound(std::chrono::steady_clock::now());
  if (next != queue.completions.end()) {
    schedule_event(queue, next->first);
  }
  return 0;
}

}  // namespace

void install_data_path(ibv_context_ops& table) {
  table.post_send = post_send;
  table.post_recv = post_receive;
  table.poll_cq = poll_queue;
  table.req_notify_cq = request_event;
}

}  // namespace fabric_probe::verbs_double
