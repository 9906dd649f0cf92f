#include "probes/verbs/write_pump.hpp"

#include <algorithm>
#include <bit>

namespace fabric_probe {
namespace {

/// Travels as the `wr_id` of a chain's signalled write, and says what its completion stands for.
struct ChainReceipt {
  std::uint32_t message_bytes;
  std::uint16_t messages;
  std::uint16_t lane;
};

}  // namespace

WritePump::WritePump(std::span<ibv_qp* const> queue_pairs, const WriteTarget& target, std::uint32_t mtu_bytes)
    : target_(target), mtu_bytes_(mtu_bytes) {
  for (ibv_qp* queue_pair : queue_pairs) {
    lanes_.push_back({.queue_pair = queue_pair});
  }
}

void WritePump::set_pace(const Pace& pace) {
  pace_ = pace;
  for (std::size_t index = 0; index < pace.chain; ++index) {
    const bool last = index + 1 == pace.chain;
    sources_[index] = {.length = pace.message_bytes, .lkey = target_.local_key};
    ibv_send_wr& request = requests_[index];
    request.next = last ? nullptr : &requests_[index + 1];
    request.sg_list = &sources_[index];
    request.num_sge = 1;
    request.opcode = IBV_WR_RDMA_WRITE;
    request.send_flags = last ? unsigned{IBV_SEND_SIGNALED} : 0;
    request.wr.rdma.rkey = target_.remote_key;
  }
}

bool WritePump::has_room(const Lane& lane) const {
  // Both, since messages of an earlier pace may be larger or smaller.
  const std::uint32_t others = pace_.depth - pace_.chain;
  return lane.messages_in_flight <= others && lane.bytes_in_flight <= std::uint64_t{others} * pace_.message_bytes;
}

void WritePump::top_up() {
  // A chain to each QP in turn, so that none waits while another is filled.
  for (bool posted = true; posted;) {
    posted = false;
    for (std::size_t index = 0; index < pace_.queue_pairs; ++index) {
      if (has_room(lanes_[index])) {
        post(index);
        posted = true;
      }
    }
  }
}

void WritePump::post(std::size_t lane_index) {
  std::uint64_t offset = next_offset_;
  for (std::size_t index = 0; index < pace_.chain; ++index) {
    if (offset + pace_.message_bytes > target_.bytes) {
      covered_bytes_ = std::max(covered_bytes_, offset);
      offset = 0;
    }
    sources_[index].addr = target_.local_address + offset;
    requests_[index].wr.rdma.remote_addr = target_.remote_address + offset;
    offset += pace_.message_bytes;
  }
  next_offset_ = offset;
  covered_bytes_ = std::max(covered_bytes_, offset);
  requests_[pace_.chain - 1].wr_id = std::bit_cast<std::uint64_t>(ChainReceipt{
      pace_.message_bytes, static_cast<std::uint16_t>(pace_.chain), static_cast<std::uint16_t>(lane_index)});

  Lane& lane = lanes_[lane_index];
  post_chain(lane.queue_pair, requests_.data());
  const std::uint64_t bytes = std::uint64_t{pace_.chain} * pace_.message_bytes;
  lane.messages_in_flight += pace_.chain;
  lane.bytes_in_flight += bytes;
  posted_bytes_ += bytes;
}

void WritePump::reap(std::span<const ibv_wc> completions) {
  for (const ibv_wc& completion : completions) {
    require_success(completion);
    const auto receipt = std::bit_cast<ChainReceipt>(completion.wr_id);
    const std::uint64_t bytes = std::uint64_t{receipt.messages} * receipt.message_bytes;
    Lane& lane = lanes_[receipt.lane];
    lane.messages_in_flight -= receipt.messages;
    lane.bytes_in_flight -= bytes;
    completed_bytes_ += bytes;
    completed_packets_ += std::uint64_t{receipt.messages} * ((receipt.message_bytes - 1) / mtu_bytes_ + 1);
  }
}

}  // namespace fabric_probe
