#include "tests/doubles/verbs_transitions.hpp"

#include <cerrno>
#include <utility>

namespace fabric_probe::verbs_double {
namespace {

constexpr std::uint32_t largest_sequence_number = 0xffffff;

/// The kernel refuses a missing attribute and a superfluous one alike.
bool mask_allowed(int mask, int required, int optional) {
  return (mask & required) == required && (mask & ~(required | optional)) == 0;
}

int move_to_init(QueuePair& queue_pair, const ibv_qp_attr& wanted, int mask) {
  DoublePort* port = static_cast<Context*>(queue_pair.context)->port(wanted.port_num);
  if (!mask_allowed(mask, IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS, 0) || port == nullptr ||
      wanted.pkey_index >= port->pkeys.size()) {
    return EINVAL;
  }
  queue_pair.port = port;
  queue_pair.attributes.port_num = wanted.port_num;
  queue_pair.attributes.pkey_index = wanted.pkey_index;
  queue_pair.attributes.qp_access_flags = wanted.qp_access_flags;
  return 0;
}

int route_error(DoublePort& port, const ibv_ah_attr& route) {
  const bool ethernet = port.layer == LinkLayer::ethernet;
  if (route.port_num != port.number || route.sl > 15 || (!ethernet && route.dlid == 0)) {
    return EINVAL;
  }
  if (route.is_global == 0) {
    return ethernet || port.requires_global_route ? EINVAL : 0;
  }
  const auto source = port.gids.find(route.grh.sgid_index);
  if (source == port.gids.end()) {
    return ENODATA;
  }
  const bool same_family = (source->second[10] == 0xff) == (route.grh.dgid.raw[10] == 0xff);
  if (route.grh.hop_limit == 0 || route.grh.flow_label > 0xfffff || (ethernet && !same_family)) {
    return EINVAL;
  }
  if (ethernet && port.address_timeouts > 0) {
    --port.address_timeouts;
    return ETIMEDOUT;
  }
  return 0;
}

int move_to_ready_to_receive(QueuePair& queue_pair, const ibv_qp_attr& wanted, int mask) {
  constexpr int required = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
                           IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
  if (!mask_allowed(mask, required, IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_PKEY_INDEX) ||
      wanted.path_mtu < IBV_MTU_256 || (128 << wanted.path_mtu) > queue_pair.port->mtu_bytes ||
      wanted.rq_psn > largest_sequence_number || wanted.min_rnr_timer > 31) {
    return EINVAL;
  }
  if (const int error = route_error(*queue_pair.port, wanted.ah_attr); error != 0) {
    return error;
  }
  ibv_qp_attr& kept = queue_pair.attributes;
  kept.ah_attr = wanted.ah_attr;
  kept.path_mtu = wanted.path_mtu;
  kept.dest_qp_num = wanted.dest_qp_num;
  kept.rq_psn = wanted.rq_psn;
  kept.max_dest_rd_atomic = wanted.max_dest_rd_atomic;
  if (const auto options = std::exchange(queue_pair.ece_wanted, std::nullopt)) {
    queue_pair.ece_reported = queue_pair.ece_in_use = *options & queue_pair.port->ece_options;
  }
  return 0;
}

int move_to_ready_to_send(QueuePair& queue_pair, const ibv_qp_attr& wanted, int mask) {
  constexpr int required =
      IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_MAX_QP_RD_ATOMIC | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_TIMEOUT;
  constexpr int optional =
      IBV_QP_CUR_STATE | IBV_QP_ALT_PATH | IBV_QP_ACCESS_FLAGS | IBV_QP_MIN_RNR_TIMER | IBV_QP_PATH_MIG_STATE;
  if (!mask_allowed(mask, required, optional) || wanted.sq_psn > largest_sequence_number || wanted.timeout > 31 ||
      wanted.retry_cnt > 7 || wanted.rnr_retry > 7) {
    return EINVAL;
  }
  ibv_qp_attr& kept = queue_pair.attributes;
  kept.sq_psn = wanted.sq_psn;
  kept.max_rd_atomic = wanted.max_rd_atomic;
  kept.timeout = wanted.timeout;
  kept.retry_cnt = wanted.retry_cnt;
  queue_pair.port->ready_queue_pairs.push_back(kept);
  queue_pair.port->ece_in_use.push_back(queue_pair.ece_in_use);
  return 0;
}

}  // namespace

int move_queue_pair(QueuePair& queue_pair, const ibv_qp_attr& wanted, int mask) {
  int error = EINVAL;
  if (queue_pair.state == IBV_QPS_RESET && wanted.qp_state == IBV_QPS_INIT) {
    error = move_to_init(queue_pair, wanted, mask);
  } else if (queue_pair.state == IBV_QPS_INIT && wanted.qp_state == IBV_QPS_RTR) {
    error = move_to_ready_to_receive(queue_pair, wanted, mask);
  } else if (queue_pair.state == IBV_QPS_RTR && wanted.qp_state == IBV_QPS_RTS) {
    error = move_to_ready_to_send(queue_pair, wanted, mask);
  }
  if (error == 0) {
    queue_pair.state = wanted.qp_state;
  }
  return error;
}

}  // namespace fabric_probe::verbs_double
