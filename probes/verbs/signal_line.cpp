#include "probes/verbs/signal_line.hpp"

#include <endian.h>

#include <cerrno>

namespace fabric_probe {
namespace {

constexpr std::uint64_t signals_per_completion = signal_queue_depth / 4;

}  // namespace

SignalLine::SignalLine(Connection& connection) : connection_(connection) {
  replenish_receives();
}

void SignalLine::replenish_receives() {
  // With no scatter entry, the provider has nowhere to copy data that arrived in the completion.
  ibv_recv_wr request{};
  ibv_recv_wr* refused = nullptr;
  for (; receives_posted_ < signal_queue_depth; ++receives_posted_) {
    if (const int error = ibv_post_recv(connection_.signal_queue_pair(), &request, &refused); error != 0) {
      throw FlowError(FailureCause::other, call_failed("ibv_post_recv", error > 0 ? error : errno));
    }
  }
}

void SignalLine::send(FlowSignal signal) {
  if (breakage_ || sent_ - acknowledged_ >= signal_queue_depth) {
    return;
  }
  ++sent_;
  const WriteTarget mailbox = connection_.mailbox();
  ibv_sge source{.addr = mailbox.local_address, .length = tiny_write_bytes, .lkey = mailbox.local_key};
  ibv_send_wr request{};
  request.wr_id = sent_;
  request.sg_list = &source;
  request.num_sge = 1;
  request.opcode = IBV_WR_RDMA_WRITE_WITH_IMM;
  request.send_flags = (connection_.signals_inline() ? unsigned{IBV_SEND_INLINE} : 0) |
                       (sent_ % signals_per_completion == 0 ? unsigned{IBV_SEND_SIGNALED} : 0);
  request.imm_data = htobe32(static_cast<std::uint32_t>(signal.kind) << 16 | signal.number);
  // Into the mailbox's second half, away from the bytes that the peer sends from.
  request.wr.rdma.remote_addr = mailbox.remote_address + mailbox_bytes / 2;
  request.wr.rdma.rkey = mailbox.remote_key;
  post_chain(connection_.signal_queue_pair(), &request);
}

std::optional<FlowSignal> SignalLine::next_signal() {
  while (!unread_.empty() && !breakage_) {
    const ibv_wc& completion = unread_.front();
    unread_ = unread_.subspan(1);
    if (completion.status != IBV_WC_SUCCESS) {
      breakage_ = completion;
    } else if (completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM) {
      --receives_posted_;
      const std::uint32_t word = be32toh(completion.imm_data);
      return FlowSignal{.kind = static_cast<SignalKind>(word >> 16), .number = static_cast<std::uint16_t>(word)};
    } else {
      acknowledged_ = completion.wr_id;
    }
  }
  return std::nullopt;
}

std::optional<FlowSignal> SignalLine::await(Seconds patience, const WaitRules& rules) {
  for (;;) {
    if (const auto signal = next_signal(); signal || breakage_) {
      return signal;
    }
    replenish_receives();  // while the answer is on its way, not between a ping and its pong
    unread_ = connection_.signal_completions().await(patience, rules);
    if (unread_.empty()) {
      return std::nullopt;
    }
  }
}

}  // namespace fabric_probe
