#include "probes/verbs/connection.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cerrno>

#include "record/addressing.hpp"

namespace fabric_probe {
namespace {

// 4.096 us x 2^15 = 134 ms, tried seven times. Soft-RoCE reads a retry count of 7 as "for ever".
constexpr std::uint8_t ack_timeout_exponent = 15;
constexpr std::uint8_t transport_retries = 6;
constexpr std::uint8_t receiver_not_ready_timer = 12;  // 0.64 ms
constexpr std::uint32_t highest_flow_label = 16383;
constexpr std::uint16_t pkey_full_member_bit = 0x8000;

ibv_mtu verbs_mtu(std::uint32_t bytes) {
  return static_cast<ibv_mtu>(std::countr_zero(bytes / 128));
}

/// Bytes 4-5 of a routable GID hold its floating LID, so only the prefix's last two bytes name the subnet.
bool same_infiniband_subnet(const Gid& first, const Gid& second) {
  return first[6] == second[6] && first[7] == second[7];
}

FailureCause cause_of_addressing_error(int error, bool uses_gid) {
  switch (error) {
    case ETIMEDOUT:
    case ENETUNREACH:
    case EHOSTUNREACH:
      return FailureCause::no_answer;
    case ENETDOWN:
      return FailureCause::port_down;
    case EINVAL:
    case ENODATA:
    case ENODEV:
    case EADDRNOTAVAIL:
      return uses_gid ? FailureCause::bad_gid : FailureCause::other;
    default:
      return FailureCause::other;
  }
}

}  // namespace

Connection::Connection(RdmaDevice& adapter, FlowBuffer& buffer, const ConnectionPlan& plan)
    : adapter_(adapter), buffer_(buffer), plan_(plan), signal_completions_(adapter, 2 * signal_queue_depth) {
  const ibv_port_attr port = adapter.query_port();
  ethernet_ = port.link_layer == IBV_LINK_LAYER_ETHERNET;
  address_ = {.lid = port.lid,
              .gid = adapter.gid(plan.gid_index).value_or(Gid{}),
              .pkey = adapter.pkey(plan.pkey_index),
              .mtu_bytes = mtu_bytes_of(port.active_mtu),
              .needs_global_route = ethernet_ || (port.flags & IBV_QPF_GRH_REQUIRED) != 0,
              .gpu_memory = buffer.gpu_access().has_value(),
              // Differs from round to round, so that a reused QP number cannot accept a straggling packet.
              .first_sequence_number = static_cast<std::uint32_t>(plan.flow_id * 0x9e3779) & 0x7fffff,
              .buffer_address = buffer.address(),
              .buffer_bytes = plan.payload_bytes,
              .remote_key = buffer.region().rkey};

  // The CPU copies inline data, and cannot read GPU memory.
  signals_inline_ = !address_.gpu_memory;
  add_queue_pair(signal_completions_.handle(), {.max_send_wr = signal_queue_depth,
                                                .max_recv_wr = signal_queue_depth,
                                                .max_inline_data = signals_inline_ ? tiny_write_bytes : 0});
  const bool sends = plan.role == FlowRole::sender;
  if (sends) {
    // An error completes every request, signalled or not.
    const int entries = plan.data_queue_pairs * static_cast<int>(plan.send_queue_depth);
    data_completions_.emplace(adapter, std::min(entries, adapter.limits().max_cqe));
  }
  for (int count = 0; count < plan.data_queue_pairs; ++count) {
    add_queue_pair(sends ? data_completions_->handle() : signal_completions_.handle(),
                   {.max_send_wr = sends ? plan.send_queue_depth : 1, .max_recv_wr = 1});
  }
  if (sends && plan.offers_ece) {
    address_.ece = query_ece();
  }
}

void Connection::add_queue_pair(ibv_cq* completions, ibv_qp_cap capacity) {
  Verbs& verbs = adapter_.verbs();
  capacity.max_send_sge = 1;
  capacity.max_recv_sge = 1;
  ibv_qp_init_attr wanted{.send_cq = completions, .recv_cq = completions, .cap = capacity, .qp_type = IBV_QPT_RC};
  auto queue_pair = own(verbs, verbs.create_qp(adapter_.domain(), wanted));
  if (!queue_pair) {
    const int error = errno;
    throw adapter_.queue_error(
        "ibv_create_qp", error,
        fmt::format("after {} of this flow's {} QPs", queue_pairs_.size(), plan_.data_queue_pairs + 1));
  }

  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_INIT;
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
  attributes.pkey_index = static_cast<std::uint16_t>(plan_.pkey_index);
  attributes.port_num = adapter_.port_number();
  constexpr int mask = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS;
  if (const int error = verbs.modify_qp(queue_pair.get(), attributes, mask); error != 0) {
    throw FlowError(FailureCause::other,
                    call_failed(fmt::format("ibv_modify_qp to INIT with pkey index {}", plan_.pkey_index), error));
  }
  address_.queue_pairs.push_back(queue_pair->qp_num);
  queue_pairs_.push_back(std::move(queue_pair));
}

std::vector<EceOptions> Connection::query_ece() const {
  std::vector<EceOptions> all;
  for (const auto& queue_pair : queue_pairs_) {
    ibv_ece ece{};
    const int error = adapter_.verbs().query_ece(queue_pair.get(), ece);
    if (error == EOPNOTSUPP) {
      return {};
    }
    if (error != 0) {
      throw FlowError(FailureCause::other, call_failed("ibv_query_ece", error));
    }
    all.push_back({ece.vendor_id, ece.options});
  }
  return all;
}

bool Connection::set_ece(std::size_t queue_pair, const EceOptions& wanted) {
  ibv_ece ece{.vendor_id = wanted.vendor, .options = wanted.options};
  const int error = adapter_.verbs().set_ece(queue_pairs_[queue_pair].get(), ece);
  if (error != 0 && error != EOPNOTSUPP) {
    throw FlowError(FailureCause::other,
                    fmt::format("{}; the adapter refuses the peer's ECE options ({:#x}, of vendor {:#x}), and NCCL "
                                "fails likewise unless NCCL_IB_ECE_ENABLE=0",
                                call_failed("ibv_set_ece", error), wanted.options, wanted.vendor));
  }
  return error == 0;
}

std::vector<EceOptions> Connection::connect(const EndAddress& peer) {
  peer_ = peer;
  require_compatible_peer();
  bool has_ece = peer_.ece.size() == queue_pairs_.size();
  for (std::size_t index = 0; index < queue_pairs_.size(); ++index) {
    has_ece = has_ece && set_ece(index, peer_.ece[index]);  // it takes effect with the next change of state
    make_ready_to_receive(index);
    make_ready_to_send(index);
  }
  return has_ece && plan_.role == FlowRole::receiver ? query_ece() : std::vector<EceOptions>{};
}

std::string Connection::pin_to_bond_member(MemberIndex member) {
  for (const auto& queue_pair : queue_pairs_) {
    const int error = adapter_.verbs().modify_qp_lag_port(queue_pair.get(), static_cast<std::uint8_t>(member + 1));
    if (error != 0) {
      return call_failed("mlx5dv_modify_qp_lag_port", error);
    }
  }
  return "";
}

void Connection::require_compatible_peer() const {
  if (peer_.queue_pairs.size() != queue_pairs_.size()) {
    throw FlowError(FailureCause::other,
                    fmt::format("the peer made {} QPs, not {}", peer_.queue_pairs.size(), queue_pairs_.size()));
  }
  if (!ethernet_ && peer_.lid == 0 && !peer_.needs_global_route) {
    throw FlowError(FailureCause::other, "the peer's port has no LID");
  }
  const bool same_partition = ((address_.pkey ^ peer_.pkey) & ~pkey_full_member_bit) == 0;
  const bool has_full_member = ((address_.pkey | peer_.pkey) & pkey_full_member_bit) != 0;
  if (address_.pkey != 0 && peer_.pkey != 0 && !(same_partition && has_full_member)) {
    throw FlowError(FailureCause::no_shared_pkey,
                    fmt::format("pkey {:#06x} cannot reach the peer's {:#06x}", address_.pkey, peer_.pkey));
  }
}

ibv_ah_attr Connection::route(std::size_t queue_pair) const {
  ibv_ah_attr path{};
  path.dlid = static_cast<std::uint16_t>(peer_.lid);
  path.sl = plan_.service_level;
  path.port_num = adapter_.port_number();
  const bool routed = !ethernet_ && !same_infiniband_subnet(address_.gid, peer_.gid);
  if (const auto floating_lid = static_cast<std::uint16_t>(peer_.gid[4] << 8 | peer_.gid[5]);
      routed && floating_lid != 0) {
    path.dlid = floating_lid;
  }
  if (!routed && !address_.needs_global_route && !peer_.needs_global_route) {
    return path;
  }
  path.is_global = 1;
  std::ranges::copy(peer_.gid, path.grh.dgid.raw);
  path.grh.sgid_index = static_cast<std::uint8_t>(plan_.gid_index);
  path.grh.hop_limit = 255;
  path.grh.traffic_class = plan_.traffic_class;
  if (ethernet_ && plan_.flow_label != 0) {
    // Signals share the path of the first data QP.
    const auto data_index = static_cast<std::uint32_t>(std::max<std::size_t>(queue_pair, 1) - 1);
    path.grh.flow_label = (plan_.flow_label - 1 + (plan_.one_route ? 0 : data_index)) % highest_flow_label + 1;
  }
  return path;
}

void Connection::make_ready_to_receive(std::size_t queue_pair) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTR;
  attributes.path_mtu = verbs_mtu(mtu_bytes());
  attributes.rq_psn = peer_.first_sequence_number;
  attributes.dest_qp_num = peer_.queue_pairs[queue_pair];
  attributes.ah_attr = route(queue_pair);
  attributes.max_dest_rd_atomic = 1;
  attributes.min_rnr_timer = receiver_not_ready_timer;
  constexpr int mask = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                       IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  const auto modify = [&] { return adapter_.verbs().modify_qp(queue_pairs_[queue_pair].get(), attributes, mask); };

  int error = modify();
  if (error == ETIMEDOUT) {
    error = modify();  // RoCE finds the peer's MAC address here, and one lost ARP packet is no dead path
  }
  if (error != 0) {
    const bool uses_gid = attributes.ah_attr.is_global != 0;
    const std::string path = uses_gid ? fmt::format("from GID index {} ({}) to {}", plan_.gid_index,
                                                    to_text(address_.gid), to_text(peer_.gid))
                                      : fmt::format("to LID {}", peer_.lid);
    throw FlowError(cause_of_addressing_error(error, uses_gid), call_failed("ibv_modify_qp to RTR " + path, error));
  }
}

void Connection::make_ready_to_send(std::size_t queue_pair) {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_RTS;
  attributes.sq_psn = address_.first_sequence_number;
  attributes.max_rd_atomic = 1;
  attributes.timeout = ack_timeout_exponent;
  attributes.retry_cnt = transport_retries;
  attributes.rnr_retry = transport_retries;
  constexpr int mask =
      IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT;
  if (const int error = adapter_.verbs().modify_qp(queue_pairs_[queue_pair].get(), attributes, mask); error != 0) {
    throw FlowError(FailureCause::other, call_failed("ibv_modify_qp to RTS", error));
  }
}

WriteTarget Connection::payload() const {
  return {.local_address = buffer_.address(),
          .local_key = buffer_.region().lkey,
          .remote_address = peer_.buffer_address,
          .remote_key = peer_.remote_key,
          .bytes = std::min(address_.buffer_bytes, peer_.buffer_bytes)};
}

WriteTarget Connection::mailbox() const {
  WriteTarget target = payload();
  target.local_address += address_.buffer_bytes;
  target.remote_address += peer_.buffer_bytes;
  target.bytes = mailbox_bytes;
  return target;
}

std::vector<ibv_qp*> Connection::data_queue_pairs() const {
  std::vector<ibv_qp*> handles;
  for (const auto& queue_pair : std::span(queue_pairs_).subspan(1)) {
    handles.push_back(queue_pair.get());
  }
  return handles;
}

void post_chain(ibv_qp* queue_pair, ibv_send_wr* first) {
  ibv_send_wr* refused = nullptr;
  if (const int error = ibv_post_send(queue_pair, first, &refused); error != 0) [[unlikely]] {
    throw FlowError(FailureCause::other, call_failed("ibv_post_send", error > 0 ? error : errno));
  }
}

}  // namespace fabric_probe
