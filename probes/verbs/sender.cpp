#include <fmt/format.h>

#include <algorithm>

#include "probes/verbs/bandwidth_test.hpp"
#include "probes/verbs/flow_roles.hpp"
#include "probes/verbs/latency_test.hpp"

namespace fabric_probe {
namespace {

constexpr std::uint32_t smallest_mtu_bytes = 256;
/// The ends are started by separate messages, so the receiver may begin later.
constexpr Seconds receiver_start_patience{0.5};
constexpr Seconds longest_latency_test{0.5};
constexpr Seconds loading_signal_interval{0.75};

class FlowSender {
 public:
  explicit FlowSender(const FlowTask& task)
      : task_(task),
        connection_(task.connection),
        queue_pairs_(connection_.data_queue_pairs()),
        pump_(queue_pairs_, connection_.payload(), connection_.mtu_bytes()),
        pinger_(task.signals, {task.rules.deadline, task.rules.interrupted, task.ping_spin}) {}

  MeasuredEnd run() {
    const auto started = FlowClock::now();
    try {
      climb();
    } catch (const FlowError& error) {
      result_.failure = error.at(stage_, FlowRole::sender);
      result_.bytes_to_verify = 0;
    }
    task_.under_load = false;
    try {
      note_size_limit();
      task_.signals.send({.kind = SignalKind::done});
    } catch (const FlowError& error) {
      result_.failure = result_.failure.value_or(error.at(stage_, FlowRole::sender));
    }
    result_.measured.packets = ladder_packets_ + task_.signals.sent() + pump_.completed_packets();
    result_.measured.active = FlowClock::now() - started;
    return result_;
  }

 private:
  void climb() {
    pinger_.ping();  // wakes the receiver while the first rungs are climbed
    write_tiny();
    stage_ = FlowStage::full_write;
    write_up_to_mtu();
    stage_ = FlowStage::latency;
    if (pinger_.await_pong(receiver_start_patience) && task_.tests_latency) {
      result_.measured.latency = pinger_.test_latency(std::min(task_.duration / 10, longest_latency_test));
    }
    stage_ = FlowStage::bandwidth;
    load_link();
    // Writes still in flight leave gaps, and only the ladder's are then certain to have landed.
    result_.bytes_to_verify = std::max<std::uint64_t>(pump_.drained() ? pump_.covered_bytes() : 0, largest_written_);
    if (connection_.peer().gpu_memory && pump_.drained()) {
      stage_ = FlowStage::payload;
      flush_peer_gpu();
    }
  }

  /// On every QP, since each may take its own path.
  void write_tiny() {
    for (ibv_qp* queue_pair : queue_pairs_) {
      post_one(queue_pair, IBV_WR_RDMA_WRITE, connection_.payload(), tiny_write_bytes);
    }
    await_posted();
  }

  /// A QP completes in order, so one pass through the MTU sizes also finds the largest that works.
  void write_up_to_mtu() {
    for (std::uint32_t bytes = smallest_mtu_bytes; bytes <= connection_.mtu_bytes(); bytes *= 2) {
      post_one(queue_pairs_.front(), IBV_WR_RDMA_WRITE, connection_.payload(), bytes);
    }
    await_posted();
  }

  /// A path that died between two rungs is no size limit: small writes must still pass.
  void note_size_limit() {
    if (result_.failure && stage_ == FlowStage::full_write && result_.failure->cause != FailureCause::interrupted) {
      pinger_.ping();
      if (pinger_.await_pong(receiver_start_patience)) {
        result_.failure->largest_working_bytes = largest_written_;
      }
    }
  }

  void load_link() {
    const PaceLimits limits{.mtu_bytes = connection_.mtu_bytes(),
                            .buffer_bytes = connection_.payload().bytes,
                            .queue_pairs = static_cast<std::uint32_t>(queue_pairs_.size()),
                            .send_queue_depth = connection_.send_queue_depth(),
                            .duration = task_.duration,
                            .message_bytes = task_.message_bytes,
                            .depth = task_.depth};
    task_.signals.send({.kind = SignalKind::loading});
    task_.under_load = true;
    auto signalled = FlowClock::now();
    const auto reassure_receiver = [&] {
      if (const auto now = FlowClock::now(); now - signalled >= loading_signal_interval) {
        signalled = now;
        task_.signals.await(Seconds{0}, task_.rules);  // makes room in the send queue
        task_.signals.send({.kind = SignalKind::loading});
      }
    };
    result_.measured.throughput =
        test_bandwidth(pump_, connection_.data_completions(), limits, task_.rules, reassure_receiver);
  }

  /// An acknowledged write may still be on its way across PCIe. A read through the same registration cannot overtake
  /// it, by Data Direct too, which CUDA's own flush does not cover. It is too long to be returned inside the
  /// completion, where the CPU would copy it.
  void flush_peer_gpu() {
    for (ibv_qp* queue_pair : queue_pairs_) {
      post_one(queue_pair, IBV_WR_RDMA_READ, connection_.mailbox(), mailbox_bytes);
    }
    await_posted();
  }

  void post_one(ibv_qp* queue_pair, ibv_wr_opcode opcode, const WriteTarget& target, std::uint32_t bytes) {
    ibv_sge local{.addr = target.local_address, .length = bytes, .lkey = target.local_key};
    ibv_send_wr request{};
    request.wr_id = bytes;
    request.sg_list = &local;
    request.num_sge = 1;
    request.opcode = opcode;
    request.send_flags = IBV_SEND_SIGNALED;
    request.wr.rdma.remote_addr = target.remote_address;
    request.wr.rdma.rkey = target.remote_key;
    post_chain(queue_pair, &request);
    ++unanswered_;
    ++ladder_packets_;
  }

  void await_posted() {
    const Seconds patience = stage_ < FlowStage::latency ? task_.first_write_patience : silence_limit;
    while (unanswered_ > 0) {
      const auto waiting_since = FlowClock::now();
      const auto completions = connection_.data_completions().await(patience, task_.rules);
      if (completions.empty()) {
        const Seconds silence = FlowClock::now() - waiting_since;
        throw FlowError(silence >= patience ? FailureCause::no_answer : FailureCause::other,
                        fmt::format("no write completed for {:.1f} s", silence.count()));
      }
      for (const ibv_wc& completion : completions) {
        require_success(completion);
        largest_written_ = std::max(largest_written_, static_cast<std::uint32_t>(completion.wr_id));
        --unanswered_;
      }
    }
  }

  const FlowTask& task_;
  Connection& connection_;
  std::vector<ibv_qp*> queue_pairs_;
  WritePump pump_;
  Pinger pinger_;
  FlowStage stage_ = FlowStage::tiny_write;
  std::size_t unanswered_ = 0;
  std::uint64_t ladder_packets_ = 0;
  std::uint32_t largest_written_ = 0;
  MeasuredEnd result_;
};

}  // namespace

MeasuredEnd run_sender(const FlowTask& task) {
  return FlowSender(task).run();
}

}  // namespace fabric_probe
