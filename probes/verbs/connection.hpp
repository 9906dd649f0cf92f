#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "probes/verbs/completion_queue.hpp"
#include "probes/verbs/flow_buffer.hpp"
#include "probes/verbs/rdma_device.hpp"
#include "record/messages.hpp"

namespace fabric_probe {

/// Sends and receives that the signal QP holds.
inline constexpr std::uint32_t signal_queue_depth = 32;
/// The size of a ping, and of the ladder's tiny write.
inline constexpr std::uint32_t tiny_write_bytes = 8;

struct ConnectionPlan {
  FlowRole role = FlowRole::sender;
  std::uint64_t flow_id = 0;
  int data_queue_pairs = 1;
  std::uint32_t send_queue_depth = 0;
  std::size_t payload_bytes = 0;  // the part of the buffer that this flow uses
  int gid_index = 0;
  int pkey_index = 0;
  std::uint32_t flow_label = 0;
  bool one_route = false;
  std::uint8_t traffic_class = 0;
  std::uint8_t service_level = 0;
  bool offers_ece = false;
};

/// Where one end's writes come from and go to.
struct WriteTarget {
  std::uint64_t local_address = 0;
  std::uint32_t local_key = 0;
  std::uint64_t remote_address = 0;
  std::uint32_t remote_key = 0;
  std::size_t bytes = 0;
};

/// One end's RC QPs for one round: one for signals and pings, so that a lost ping holds up no data, and the rest
/// for data. Failures are FlowErrors.
class Connection {
 public:
  Connection(RdmaDevice& adapter, FlowBuffer& buffer, const ConnectionPlan& plan);

  /// Brings every QP to ready-to-send, with the peer's ECE options. A receiver returns those that its adapter
  /// accepted, which its sender must then connect with.
  std::vector<EceOptions> connect(const EndAddress& peer);
  /// Once connected. Returns why the adapter refused, or nothing.
  std::string pin_to_bond_member(MemberIndex member);

  const EndAddress& address() const { return address_; }
  const EndAddress& peer() const { return peer_; }
  std::uint32_t mtu_bytes() const { return static_cast<std::uint32_t>(std::min(address_.mtu_bytes, peer_.mtu_bytes)); }
  std::uint32_t send_queue_depth() const { return plan_.send_queue_depth; }
  bool signals_inline() const { return signals_inline_; }

  WriteTarget payload() const;
  WriteTarget mailbox() const;

  ibv_qp* signal_queue_pair() const { return queue_pairs_.front().get(); }
  CompletionQueue& signal_completions() { return signal_completions_; }
  std::vector<ibv_qp*> data_queue_pairs() const;
  /// At a sender only.
  CompletionQueue& data_completions() { return *data_completions_; }

 private:
  void add_queue_pair(ibv_cq* completions, ibv_qp_cap capacity);
  void require_compatible_peer() const;
  /// Empty where the adapter has no ECE.
  std::vector<EceOptions> query_ece() const;
  /// Whether the adapter has ECE.
  bool set_ece(std::size_t queue_pair, const EceOptions& wanted);
  ibv_ah_attr route(std::size_t queue_pair) const;
  void make_ready_to_receive(std::size_t queue_pair);
  void make_ready_to_send(std::size_t queue_pair);

  RdmaDevice& adapter_;
  FlowBuffer& buffer_;
  ConnectionPlan plan_;
  bool ethernet_ = false;
  bool signals_inline_ = false;
  EndAddress address_;
  EndAddress peer_;
  CompletionQueue signal_completions_;
  std::optional<CompletionQueue> data_completions_;
  std::vector<Owned<ibv_qp>> queue_pairs_;
};

/// Posts a chain of work requests. Throws FlowError.
void post_chain(ibv_qp* queue_pair, ibv_send_wr* first);

}  // namespace fabric_probe
